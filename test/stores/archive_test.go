package stores

import (
	"archive/zip"
	"errors"
	"io/fs"
	"os"
	"path"
	"testing"

	"busway/test/sim"
)

// An archive has the bus file, and a folder for each engine's store.
const archivedBusFile = "bus.yaml"

func storeOf(t *testing.T, e *sim.Engine) folder {
	buses, err := e.Disk.Files().List(e.Data)
	must(t, err)
	return folder{t, e.Disk.Files(), path.Join(e.Data, buses[0], e.Name)}
}

// pack refuses to replace a file.
func pack(t *testing.T, file, busFile string, engines []*sim.Engine) {
	out, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	must(t, err)
	archive := zip.NewWriter(out)
	add := func(name string, content []byte) {
		w, err := archive.Create(name)
		must(t, err)
		_, err = w.Write(content)
		must(t, err)
	}
	add(archivedBusFile, []byte(busFile))
	for _, e := range engines {
		f := storeOf(t, e)
		for _, name := range f.names() {
			add(path.Join(e.Name, name), f.read(name))
		}
	}
	must(t, errors.Join(archive.Close(), out.Close()))
}

// unpack stops the engines, and gives them the archive's stores.
func unpack(t *testing.T, archive fs.FS, engines []*sim.Engine) {
	for _, e := range engines {
		e.Stop()
		f := storeOf(t, e)
		must(t, f.fs.RemoveAll(f.dir))
		entries, err := fs.ReadDir(archive, e.Name)
		must(t, err)
		for _, entry := range entries {
			content, err := fs.ReadFile(archive, path.Join(e.Name, entry.Name()))
			must(t, err)
			f.write(entry.Name(), content)
		}
	}
}
