package convert

import (
	"bytes"
	"strconv"

	"busway/internal/mq/wire"
)

// folderValues are what the MQRFH2s of a message say to JMS.
type folderValues struct {
	domain, jmsType          []byte // mcd
	correlationID, group     []byte // jms
	groupSequence, timestamp int64
	usr                      []wire.Element // the folders
}

func (p *parts) readFolders() (v folderValues, err error) {
	for _, h := range p.headers {
		if h.Layout != wire.MQRFH2 {
			continue
		}
		var room [4]wire.Folder
		folders, err := h.Folders(room[:0])
		if err != nil {
			return v, err
		}
		for _, f := range folders {
			switch string(f.Name) {
			case "usr":
				v.usr = append(v.usr, f.Element)
			case "mcd", "jms":
				if err := v.read(f.Element); err != nil {
					return v, err
				}
			}
		}
	}
	return v, nil
}

func (v *folderValues) read(folder wire.Element) error {
	children, mcd := folder.Children(), string(folder.Name) == "mcd"
	for e, ok := children.Next(); ok; e, ok = children.Next() {
		switch name := e.Name; {
		case mcd && string(name) == "Msd":
			v.domain = e.Text()
		case mcd && string(name) == "Type":
			v.jmsType = e.Text()
		case mcd:
		case string(name) == "Cid":
			v.correlationID = e.Text()
		case string(name) == "Gid":
			v.group = e.Text()
		case string(name) == "Seq":
			v.groupSequence = numberIn(e)
		case string(name) == "Tms":
			v.timestamp = numberIn(e)
		}
	}
	return children.Err()
}

// numberIn returns 0 for what is not a number, which leaves the descriptor's value in force.
func numberIn(e wire.Element) int64 {
	n, err := strconv.ParseInt(string(e.Content), 10, 64)
	if err != nil {
		return 0
	}
	return n
}

// A folderEdit changes the folders of one name.
type folderEdit struct {
	folder string
	// replace returns what takes an element's place: e.Whole to keep it, nil to drop it.
	replace func(e wire.Element) []byte
	// add goes at the end of the first such folder, or in a new one.
	add []byte
}

// edit applies an edit to every MQRFH2. A folder that it does not change stays byte for byte.
func (p *parts) edit(edit folderEdit) error {
	last := -1
	for i, h := range p.headers {
		if h.Layout != wire.MQRFH2 {
			continue
		}
		var room [4]wire.Folder
		folders, err := h.Folders(room[:0])
		if err != nil {
			return err
		}
		edited := h.WithoutFolders()
		for _, f := range folders {
			if text := edit.apply(f.Element); text == nil {
				edited.KeepFolder(f)
			} else if err := edited.AddFolder(text); err != nil {
				return err
			}
		}
		p.headers[i], last = edited, i
	}
	if last < 0 || len(edit.add) == 0 {
		return nil
	}
	return p.headers[last].AddFolder(enclose(edit.folder, nil, edit.add))
}

// apply returns a folder's new text, or nil if it stays.
func (edit *folderEdit) apply(folder wire.Element) []byte {
	if string(folder.Name) != edit.folder {
		return nil
	}
	content, changed := make([]byte, 0, len(folder.Content)+len(edit.add)+64), len(edit.add) > 0
	children := folder.Children()
	for e, ok := children.Next(); ok; e, ok = children.Next() {
		replacement := edit.replace(e)
		content, changed = append(content, replacement...), changed || !bytes.Equal(replacement, e.Whole)
	}
	if content, edit.add = append(content, edit.add...), nil; !changed {
		return nil
	}
	return enclose(edit.folder, folder.Attributes, content)
}

func enclose(name string, attributes, markup []byte) []byte {
	b := make([]byte, 0, 2*len(name)+len(attributes)+len(markup)+len("<></>"))
	b = append(append(append(append(b, '<'), name...), attributes...), '>')
	return append(append(append(append(b, markup...), "</"...), name...), '>')
}

// setElement gives an element new text, in the folders that have it.
func (p *parts) setElement(folder, name, text string) error {
	return p.edit(folderEdit{folder: folder, replace: func(e wire.Element) []byte {
		if string(e.Name) != name {
			return e.Whole
		}
		return wire.AppendElement(nil, name, e.Attributes, text)
	}})
}

// setReplyTo changes the descriptor's reply-to, and any jms/Rto that is not blank to match. That keeps its options.
func (p *parts) setReplyTo(to Name) error {
	p.md.SetText(wire.MDReplyToQ, to.Queue)
	p.md.SetText(wire.MDReplyToQMgr, to.Manager)
	return p.edit(folderEdit{folder: "jms", replace: func(e wire.Element) []byte {
		switch {
		case string(e.Name) != "Rto" || len(bytes.TrimSpace(e.Content)) == 0:
			return e.Whole
		case to.Queue == "":
			return nil
		}
		uri := wire.AppendEscaped(nil, to.uri())
		if options := bytes.IndexByte(e.Content, '?'); options >= 0 {
			uri = append(uri, e.Content[options:]...)
		}
		return enclose("Rto", e.Attributes, uri)
	}})
}
