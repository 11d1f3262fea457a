package wire

import (
	"bytes"
	"testing"
)

func TestTextFields(t *testing.T) {
	for _, c := range []struct {
		ccsid             int
		text, field, back string
	}{
		{819, "Qé", "Q\xe9  ", "Qé"},
		{500, "Q[", "\xd8\x4a\x40\x40", "Q["},
		{37, "Q[", "\xd8\xba\x40\x40", "Q["},
		{1208, "abcé", "abc ", "abc"},
		{819, "日abcd", "?abc", "?abc"},
		{943, "Q.1", "Q.1 ", "Q.1"},
	} {
		coding := Coding{CCSID: c.ccsid}
		if field := coding.AppendText([]byte{1}, c.text, 4); string(field[1:]) != c.field || coding.Text(field[1:]) != c.back {
			t.Errorf("%q in %d is %q, which reads as %q", c.text, c.ccsid, field[1:], coding.Text(field[1:]))
		}
	}
	if got := (Coding{CCSID: 819}).Text([]byte("Q \x00junk")); got != "Q" {
		t.Errorf("a NUL did not end %q", got)
	}
}

func TestWhichCCSIDsCanHoldNames(t *testing.T) {
	for ccsid, want := range map[int][2]bool{819: {true, false}, 1208: {true, false}, 1148: {true, true}, 1200: {}, -2: {}, 1 << 20: {}} {
		if c := (Coding{CCSID: ccsid}); [2]bool{c.Known(), c.EBCDIC()} != want {
			t.Errorf("%d: known %t, EBCDIC %t", ccsid, c.Known(), c.EBCDIC())
		}
	}
}

func TestATagIsFoundInEitherFamily(t *testing.T) {
	for data, want := range map[string]bool{"TSH x": true, "\xe3\xe2\xc8\x40": true, "TSHM": false, "TSH": false} {
		if (Coding{CCSID: 500}).HasTag([]byte(data), "TSH ") != want {
			t.Errorf("%q: want %t", data, want)
		}
	}
}

func TestWhatACodePageDecodesItEncodesBack(t *testing.T) {
	for ccsid, set := range charsets {
		for code := 0; set != nil && code < 256; code++ {
			c, original := Coding{CCSID: ccsid}, []byte{byte(code)}
			text, ok := c.Decode(original)
			if back, err := c.Encode(text); ok && !bytes.Equal(back, original) || !ok && set.ebcdic {
				t.Errorf("%#x in %d: %q, then % x (%v)", code, ccsid, text, back, err)
			}
		}
	}
}
