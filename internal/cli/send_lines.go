package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
)

// maxBody is the largest body, in bytes, that an engine takes.
const maxBody = 100 << 20

var errTooLarge = errors.New("a body is over the limit of 100 MiB")

// A chunk is whole lines, or the error that ended the input.
type chunk struct {
	lines []byte
	err   error
}

// readChunks passes on lines as soon as they are whole, as many at once as have arrived. It reads in a goroutine of
// its own, because a read from a terminal or a pipe cannot be interrupted.
func readChunks(ctx context.Context, r io.Reader) <-chan chunk {
	chunks := make(chan chunk, 2)
	pass := func(c chunk) bool {
		select {
		case chunks <- c:
			return true
		case <-ctx.Done():
			return false
		}
	}
	go func() {
		defer close(chunks)
		const byteOrderMark = "\ufeff"
		scanner := bufio.NewScanner(r)
		scanner.Buffer(make([]byte, 256<<10), len(byteOrderMark)+maxBody+len("\r\n"))
		scanner.Split(wholeLines())
		for prefix := []byte(byteOrderMark); scanner.Scan(); prefix = nil {
			if !pass(chunk{lines: bytes.Clone(bytes.TrimPrefix(scanner.Bytes(), prefix))}) {
				return
			}
		}
		if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
			pass(chunk{err: errTooLarge})
		} else if err != nil {
			pass(chunk{err: err})
		}
	}()
	return chunks
}

// wholeLines splits after the last line break. It searches no byte twice, so that a long line costs linear time.
func wholeLines() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		end := 0
		if i := bytes.LastIndexByte(data[searched:], '\n'); i >= 0 {
			end = searched + i + 1
		} else if atEOF {
			end = len(data)
		}
		if searched = len(data) - end; end == 0 {
			return 0, nil, nil
		}
		return end, data[:end], nil
	}
}

func trimLineEnd(line []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
}
