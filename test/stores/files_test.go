package stores

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func mentions(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Fatalf("the error does not say %q: %v", phrase, err)
		}
	}
}

// A folder is a store on a simulated disk.
type folder struct {
	t   *testing.T
	fs  vfs.FS
	dir string
}

func (f folder) path(name string) string { return f.fs.PathJoin(f.dir, name) }

func (f folder) names() []string {
	names, err := f.fs.List(f.dir)
	must(f.t, err)
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return name == "LOCK" })
}

// last returns the last name that starts or ends with some text.
func (f folder) last(text string) string {
	f.t.Helper()
	names := slices.DeleteFunc(f.names(), func(name string) bool { return !strings.HasPrefix(name, text) && !strings.HasSuffix(name, text) })
	if len(names) == 0 {
		f.t.Fatalf("there is no %s among %v", text, f.names())
	}
	return names[len(names)-1]
}

func (f folder) read(name string) []byte {
	file, err := f.fs.Open(f.path(name))
	must(f.t, err)
	content, err := io.ReadAll(file)
	must(f.t, errors.Join(err, file.Close()))
	return content
}

func (f folder) contents() map[string]string {
	all := map[string]string{}
	for _, name := range f.names() {
		all[name] = string(f.read(name))
	}
	return all
}

func (f folder) write(name string, content []byte) {
	must(f.t, f.fs.MkdirAll(f.dir, 0o700))
	file, err := f.fs.Create(f.path(name), vfs.WriteCategoryUnspecified)
	must(f.t, err)
	_, err = file.Write(content)
	must(f.t, errors.Join(err, file.Close()))
}

func (f folder) remove(name string) { must(f.t, f.fs.Remove(f.path(name))) }

func (f folder) truncate(name string, length int) { f.write(name, f.read(name)[:length]) }

// flip changes the file in place, so an engine that has it open sees that.
func (f folder) flip(name string, bit int) {
	flipped := f.read(name)[bit/8] ^ 1<<(bit%8)
	file, err := f.fs.OpenReadWrite(f.path(name), vfs.WriteCategoryUnspecified)
	must(f.t, err)
	_, err = file.WriteAt([]byte{flipped}, int64(bit/8))
	must(f.t, errors.Join(err, file.Close()))
}
