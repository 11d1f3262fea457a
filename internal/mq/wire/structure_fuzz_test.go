package wire

import (
	"bytes"
	"slices"
	"testing"

	"busway/test/fuzz"
)

// In another coding a descriptor has the same numbers and IDs, and the same names as far as both can spell them.
func FuzzADescriptorMeansTheSameInAnotherCoding(f *testing.F) {
	for i, c := range fuzzCodings {
		b, md := []*Layout{MQMD, mqmdV2}[i%2].Append(BeginTransmissionHeader(nil, c, "Q", "QM1"), c)
		md.SetText(MDReplyToQ, "RÉPLIES")
		md.SetInt(MDExpiry, ExpiryUnlimited)
		f.Add(append(b, "body"...), c.BigEndian, uint16(c.CCSID), uint16(1141))
	}
	f.Fuzz(func(t *testing.T, data []byte, bigEndian bool, ccsid, otherCCSID uint16) {
		c, other := Coding{bigEndian, int(ccsid)}, Coding{!bigEndian, int(otherCCSID)}
		h, err := ReadTransmissionHeader(data, c)
		if err != nil {
			return
		}
		md := h.Descriptor
		if !bytes.Equal(slices.Concat(data[:mqxqh.size], md.Data, h.Rest), data) {
			t.Fatal("the parts do not make up the message")
		}
		b, _ := md.AppendAs(nil, other)
		got, err := ReadDescriptor(b, other)
		if err != nil || got.Layout != md.Layout || !bytes.Equal(got.Bytes(MDMsgID), md.Bytes(MDMsgID)) || !bytes.Equal(got.Bytes(MDCorrelID), md.Bytes(MDCorrelID)) {
			t.Fatalf("it becomes %x, %v", b, err)
		}
		for _, field := range md.integers {
			if got.Int(field) != md.Int(field) {
				t.Fatalf("%v was %d, and is %d", field, md.Int(field), got.Int(field))
			}
		}
		for _, field := range md.texts {
			whole := string(c.appendDecoded(nil, md.Bytes(field)))
			if spells(other, whole, field.width) && spells(c, whole, field.width) && got.Text(field) != md.Text(field) {
				t.Fatalf("%v was %q, and is %q", field, md.Text(field), got.Text(field))
			}
		}
	})
}

// A header lies within its message, and an MQRFH2 can be built again from its folders: as stored, or from their text.
func FuzzAHeaderThatIsReadCanBeBuiltAgain(f *testing.F) {
	for _, c := range fuzzCodings {
		rfh2 := NewRFH2(c, 0)
		for _, folder := range []string{"<mcd><Msd>jms_text</Msd></mcd>", "", `<usr><n dt="i4">7</n><é/></usr>`} {
			if err := rfh2.AddFolder([]byte(folder)); err != nil {
				f.Fatal(err)
			}
		}
		_, dead := MQDLH.Append(nil, c)
		for _, s := range []Structure{rfh2, dead, NewExtension(c, [IDSize]byte{1}, 2, InGroup)} {
			f.Add(append(s.Data, "body"...), c.BigEndian, uint16(c.CCSID))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, bigEndian bool, ccsid uint16) {
		for _, layout := range []*Layout{MQRFH2, MQMDE, MQDLH} {
			s, err := layout.ReadHeader(data, Coding{bigEndian, int(ccsid)})
			if err != nil {
				continue
			}
			if len(s.Data) < layout.size || !bytes.HasPrefix(data, s.Data) || HeaderFor(s.Content().Format) != layout || s.Next().CCSID == ccsidInherited {
				t.Fatalf("the %s is %x, and is followed by %+v", layout.Name, s.Data, s.Next())
			}
			if layout == MQRFH2 {
				checkFolders(t, s)
			}
		}
	})
}

func checkFolders(t *testing.T, s Structure) {
	var folders []Folder
	var err error
	if fuzz.AllocatesAtMost(t, 64*len(s.Data), func() { folders, err = s.Folders(nil) }); err != nil {
		return
	}
	kept, rewritten := s.WithoutFolders(), s.WithoutFolders()
	for _, folder := range folders {
		if kept.KeepFolder(folder); rewritten.AddFolder(folder.Whole) != nil {
			t.Fatalf("the folder %q cannot be written", folder.Whole)
		}
	}
	again, err := rewritten.Folders(nil)
	if !bytes.Equal(kept.Data, s.Data) || err != nil || !slices.EqualFunc(again, folders, func(a, b Folder) bool { return bytes.Equal(a.Whole, b.Whole) }) {
		t.Fatalf("%q is kept as %q, and written as %q: %v", s.Data, kept.Data, rewritten.Data, err)
	}
}
