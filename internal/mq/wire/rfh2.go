package wire

import (
	"bytes"
	"errors"
	"fmt"
)

var (
	rfh2FolderCCSID = integer(32)
	padding         = []byte{' '}
)

// MaxFolders is the most folders that are read from one MQRFH2.
const MaxFolders = 256

// A Folder is one piece of an MQRFH2's variable part.
type Folder struct {
	Element        // in UTF-8
	Stored  []byte // as the header has it, with its length and padding
}

func (s Structure) folderCoding() Coding {
	return Coding{BigEndian: s.Coding.BigEndian, CCSID: int(s.Int(rfh2FolderCCSID))}
}

// Folders appends the folders of an MQRFH2. One that is all padding has no name.
func (s Structure) Folders(folders []Folder) ([]Folder, error) {
	c := s.folderCoding()
	for rest, count := s.Data[MQRFH2.size:], 0; len(rest) > 0; count++ {
		if count == MaxFolders {
			return nil, fmt.Errorf("the MQRFH2 has more than %d folders", MaxFolders)
		}
		if len(rest) < 4 || uint64(s.Coding.Uint32(rest)) > uint64(len(rest)-4) {
			return nil, errors.New("a folder runs past the end of the MQRFH2")
		}
		f := Folder{Stored: rest[:4+s.Coding.Uint32(rest)]}
		text, ok := c.Decode(f.Stored[4:])
		if !ok {
			return nil, fmt.Errorf("a folder is not text in character set %d", c.CCSID)
		}
		if text, _, _ = bytes.Cut(text, []byte{0}); len(trimSpace(text)) > 0 {
			var err error
			if f.Element, err = ReadDocument(text); err != nil {
				return nil, err
			}
		}
		folders, rest = append(folders, f), rest[len(f.Stored):]
	}
	return folders, nil
}

// NewRFH2 returns an MQRFH2 with no folders yet, and room for so many bytes of them.
func NewRFH2(c Coding, room int) Structure {
	_, s := MQRFH2.Append(make([]byte, 0, MQRFH2.size+room), c)
	s.SetInt(headerLength, int32(MQRFH2.size))
	s.SetInt(rfh2FolderCCSID, CCSIDUTF8)
	return s
}

// WithoutFolders returns a copy of an MQRFH2's fixed part.
func (s Structure) WithoutFolders() Structure {
	s.Data = append(make([]byte, 0, len(s.Data)+64), s.Data[:MQRFH2.size]...)
	s.SetInt(headerLength, int32(len(s.Data)))
	return s
}

// KeepFolder adds a folder from a header in the same coding, exactly as it was.
func (s *Structure) KeepFolder(f Folder) {
	s.Data = append(s.Data, f.Stored...)
	s.SetInt(headerLength, int32(len(s.Data)))
}

// AddFolder adds a folder, given in UTF-8, to an MQRFH2.
func (s *Structure) AddFolder(text []byte) error {
	c, start := s.folderCoding(), len(s.Data)
	if bytes.IndexByte(text, 0) >= 0 {
		return errors.New("a property or an ID has a NUL character, which would end its MQRFH2 folder")
	}
	text, err := c.Encode(text)
	if err != nil {
		return fmt.Errorf("an MQRFH2 folder cannot be written: %w", err)
	}
	b := append(s.Coding.AppendUint32(s.Data, 0), text...)
	for blank, _ := c.Encode(padding); (len(b)-start)%4 != 0; {
		b = append(b, blank...)
	}
	s.Data = b
	s.SetInt(integer(start), int32(len(b)-start-4))
	s.SetInt(headerLength, int32(len(b)))
	return nil
}
