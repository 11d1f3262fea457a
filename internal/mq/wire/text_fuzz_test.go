package wire

import (
	"bytes"
	"encoding/xml"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzTextThatIsDecodedEncodesToTheSameBytes(f *testing.F) {
	var ccsids []int
	for ccsid, set := range charsets {
		if set != nil {
			ccsids = append(ccsids, ccsid)
		}
	}
	for i := 0; i < len(ccsids); i += 5 {
		f.Add([]byte("aé€日\x4a\x00"), uint8(i), i%2 == 0, uint8(7))
	}
	f.Fuzz(func(t *testing.T, b []byte, set uint8, bigEndian bool, width uint8) {
		c := Coding{bigEndian, ccsids[int(set)%len(ccsids)]}
		if text, ok := c.Decode(b); ok {
			if again, err := c.Encode(text); !utf8.Valid(text) || err != nil || !bytes.Equal(again, b) {
				t.Fatalf("%d gives %q, and then %x, %v", c.CCSID, text, again, err)
			}
		}
		// A leading U+FFFE is refused, as a byte order mark that contradicts the encoding.
		if encoded, err := c.Encode(b); err == nil && c.charset().multibyte == nil && !bytes.HasPrefix(b, []byte("\ufffe")) {
			if again, ok := c.Decode(encoded); !ok || !bytes.Equal(again, b) {
				t.Fatalf("%d gives %x, and then %q", c.CCSID, encoded, again)
			}
		}
		if field := c.AppendText(nil, string(b), int(width)); len(field) != int(width) || !utf8.ValidString(c.Text(field)) || !utf8.ValidString(c.Text(b)) {
			t.Fatalf("%d gives the field %x", c.CCSID, field)
		}
	})
}

func FuzzAnyTextSurvivesAsContentAndAsAnAttribute(f *testing.F) {
	f.Add([]byte(`a<b>&amp;"'&#65;/>` + "\x01 "))
	f.Fuzz(func(t *testing.T, text []byte) {
		written := AppendElement(nil, "e", AppendAttribute(AppendAttribute(nil, "first", text), "second", text), text)
		e, err := ReadDocument(written)
		if err != nil || !bytes.Equal(e.Text(), text) || !bytes.Equal(Unescape(e.Attribute("second")), text) {
			t.Fatalf("%q is read as %q, %v", written, e, err)
		}
	})
}

type xmlElement struct {
	XMLName    xml.Name
	Attributes []xml.Attr   `xml:",any,attr"`
	Children   []xmlElement `xml:",any"`
	Text       string       `xml:",chardata"`
	Content    string       `xml:",innerxml"`
}

// beyondMarkup finds what XML has and the markup has not: comments, instructions, prefixes, line ends that are changed,
// and references that are padded or name half a character.
var beyondMarkup = regexp.MustCompile(`<[!?]|[:\r]|&#x?0|&#x[dD]|&#5[5-7]`)

func FuzzMarkupAgreesWithXML(f *testing.F) {
	f.Add([]byte(`<usr><a dt='i4' b = ">">1</a> <c/><d><d>&lt;&#233;&#x41;</d></d ></usr>`))
	f.Fuzz(func(t *testing.T, text []byte) {
		e, err := ReadDocument(text)
		if err == nil && !bytes.Equal(e.Whole, bytes.Trim(text, " \t\r\n")) {
			t.Fatalf("%q is not the whole document", e.Whole)
		}
		var want xmlElement
		decoder := xml.NewDecoder(bytes.NewReader(text))
		if decoder.Decode(&want) != nil || int(decoder.InputOffset()) < len(text) || text[0] != '<' || beyondMarkup.Match(text) {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		compareWithXML(t, e, &want)
	})
}

func compareWithXML(t *testing.T, e Element, want *xmlElement) {
	if string(e.Name) != want.XMLName.Local || string(e.Content) != want.Content || len(want.Children) == 0 && string(e.Text()) != want.Text {
		t.Fatalf("%q, want %+v", e, want)
	}
	seen := map[string]bool{}
	for _, a := range want.Attributes {
		if got := Unescape(e.Attribute(a.Name.Local)); !seen[a.Name.Local] && string(got) != a.Value {
			t.Fatalf("%s is %q, want %q", a.Name.Local, got, a.Value)
		}
		seen[a.Name.Local] = true
	}
	if strings.TrimSpace(want.Text) != "" {
		return // an element has text or children, and not both
	}
	children := e.Children()
	for i := range want.Children {
		if child, ok := children.Next(); ok {
			compareWithXML(t, child, &want.Children[i])
		} else if len(bytes.Trim([]byte(want.Text), " \t\n")) == 0 && !strings.Contains(want.Content, "&#") {
			t.Fatalf("child %d of %q is missing: %v", i, e.Whole, children.Err())
		}
	}
}
