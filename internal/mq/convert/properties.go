package convert

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	amqp "busway/internal/amqp/wire"
	"busway/internal/message"
	"busway/internal/mq/wire"
)

// integerProperties show an integer of the descriptor, or some of its bits. Most are left out at zero.
var integerProperties = [...]struct {
	name   string
	field  wire.Field
	mask   int32
	always bool
}{
	{"JMS_IBM_MsgType", wire.MDMsgType, -1, true},
	{"JMS_IBM_PutApplType", wire.MDPutApplType, -1, true},
	{"JMS_IBM_Feedback", wire.MDFeedback, -1, false},
	{"JMS_IBM_Report_Exception", wire.MDReport, 0x7000000, false},
	{"JMS_IBM_Report_Expiration", wire.MDReport, 0xe00000, false},
	{"JMS_IBM_Report_COA", wire.MDReport, 0x700, false},
	{"JMS_IBM_Report_COD", wire.MDReport, 0x3800, false},
	{"JMS_IBM_Report_PAN", wire.MDReport, 0x1, false},
	{"JMS_IBM_Report_NAN", wire.MDReport, 0x2, false},
	{"JMS_IBM_Report_Pass_Correl_ID", wire.MDReport, 0x40, false},
	{"JMS_IBM_Report_Pass_Msg_ID", wire.MDReport, 0x80, false},
	{"JMS_IBM_Report_Discard_Msg", wire.MDReport, reportDiscard, false},
}

// reportDiscard is the one report option that makes sense without a reply-to.
const reportDiscard = 0x8000000

// textProperties show a text of the descriptor, unless it is blank.
var textProperties = [...]struct {
	name  string
	field wire.Field
}{
	{"JMSXAppID", wire.MDPutApplName},
	{"JMS_IBM_PutDate", wire.MDPutDate},
	{"JMS_IBM_PutTime", wire.MDPutTime},
}

// The other properties that stand for a field.
const (
	formatProperty      = "JMS_IBM_Format"
	encodingProperty    = "JMS_IBM_Encoding"
	charsetProperty     = "JMS_IBM_Character_Set"
	lastInGroupProperty = "JMS_IBM_Last_Msg_In_Group"

	deadLetterReasonProperty  = "JMS_IBM_DeadLetterReason"
	deadLetterQueueProperty   = "JMS_IBM_DeadLetterQueue"
	deadLetterManagerProperty = "JMS_IBM_DeadLetterQueueManager"
)

// fieldProperties are the names of all the above. They never go in the usr folder, and are not read from it.
var fieldProperties = func() map[string]bool {
	names := map[string]bool{formatProperty: true, encodingProperty: true, charsetProperty: true, lastInGroupProperty: true,
		deadLetterReasonProperty: true, deadLetterQueueProperty: true, deadLetterManagerProperty: true}
	for _, p := range integerProperties {
		names[p.name] = true
	}
	for _, p := range textProperties {
		names[p.name] = true
	}
	return names
}()

// appendProperties appends the application properties that JMS sees. ToMQ finds changes by calling it again.
func (p *parts) appendProperties(b []byte, usr []wire.Element) ([]byte, error) {
	b, mark := amqp.BeginMap(amqp.AppendDescriptor(b, amqp.DescApplicationProperties))
	b, pairs := p.appendFieldProperties(b)
	var seen nameSet
	for _, folder := range usr {
		children := folder.Children()
		for e, ok := children.Next(); ok; e, ok = children.Next() {
			if name := propertyName(e.Name); !fieldProperties[string(name)] && seen.add(name) {
				b, _ = appendValue(amqp.AppendString(b, name), e)
				pairs++
			}
		}
		if err := children.Err(); err != nil {
			return nil, err
		}
	}
	return amqp.EndMap(b, mark, pairs), nil
}

func (p *parts) appendFieldProperties(b []byte) (out []byte, pairs int) {
	key := func(name string) []byte {
		pairs++
		return amqp.AppendString(b, name)
	}
	var room [64]byte
	for i := range integerProperties {
		if property := &integerProperties[i]; property.always || p.md.Int(property.field)&property.mask != 0 {
			b = amqp.AppendInt(key(property.name), p.md.Int(property.field)&property.mask)
		}
	}
	for _, property := range textProperties {
		if text := p.md.AppendField(room[:0], property.field); len(text) > 0 {
			b = amqp.AppendString(key(property.name), text)
		}
	}
	b = amqp.AppendString(key(formatProperty), p.content.Format)
	b = amqp.AppendInt(key(encodingProperty), p.content.Encoding)
	b = amqp.AppendString(key(charsetProperty), strconv.AppendInt(room[:0], int64(p.content.CCSID), 10))
	if s, group := p.group(); group != nil && s.Int(group.Flags)&wire.LastInGroup != 0 {
		b = amqp.AppendBool(key(lastInGroupProperty), true)
	}
	if i := p.find(wire.MQDLH); i >= 0 {
		b = amqp.AppendInt(key(deadLetterReasonProperty), p.headers[i].Int(wire.DLHReason))
		b = amqp.AppendString(key(deadLetterQueueProperty), p.headers[i].Text(wire.DLHDestQName))
		b = amqp.AppendString(key(deadLetterManagerProperty), p.headers[i].Text(wire.DLHDestQMgrName))
	}
	return b, pairs
}

// A change is a property that the MQ message does not have yet, in AMQP's encoding. A nil value removes it.
type change struct{ name, value []byte }

// appendChanges appends how the properties differ from those in a section that appendProperties wrote.
func appendChanges(changes []change, f *message.Fields, section []byte) []change {
	if bytes.Equal(section, f.PropertiesSection()) {
		return changes
	}
	var before map[string][]byte
	if section != nil {
		before = map[string][]byte{}
		r := amqp.NewReader(section)
		r.Descriptor()
		for r.Map(); r.More(); {
			name := r.Str()
			before[name] = r.Raw()
		}
	}
	for name, value := range f.RawProperties() {
		if !bytes.Equal(before[string(name)], value) {
			changes = append(changes, change{name, value})
		}
		delete(before, string(name))
	}
	for name := range before {
		changes = append(changes, change{name: []byte(name)})
	}
	return changes
}

// setFields applies the changes to properties that stand for a field. Removing a report option clears it; removing
// any other such property leaves its field.
func (p *parts) setFields(changes []change) error {
	for _, c := range changes {
		if !fieldProperties[string(c.name)] {
			continue
		}
		if err := p.setField(string(c.name), message.DecodeValue(c.value)); err != nil {
			return fmt.Errorf("property %s: %w", c.name, err)
		}
	}
	return nil
}

func (p *parts) setField(name string, v message.Value) (err error) {
	for _, property := range integerProperties {
		if property.name != name || property.always && v.Kind == message.KindNull {
			continue
		}
		n, err := integerOf(v)
		if err == nil && n&^property.mask != 0 {
			err = fmt.Errorf("%#x has bits outside %#x", n, property.mask)
		}
		p.md.SetInt(property.field, p.md.Int(property.field)&^property.mask|n)
		return err
	}
	if name == lastInGroupProperty {
		p.setLastInGroup(v.Kind == message.KindBool && v.Int == 1 || bytes.EqualFold(v.Text, []byte("true")))
	}
	if v.Kind == message.KindNull {
		return nil
	}
	for _, property := range textProperties {
		if property.name == name {
			p.md.SetText(property.field, string(v.Text))
		}
	}
	switch name {
	case formatProperty:
		const formatWidth = 8
		p.content.Format = strings.TrimRight(string(v.Text), " ")
		if v.Kind != message.KindText || len(p.content.Format) > formatWidth {
			err = fmt.Errorf("a format is a string of at most %d characters", formatWidth)
		}
	case encodingProperty:
		p.content.Encoding, err = integerOf(v)
	case charsetProperty:
		p.content.CCSID, err = ccsidOf(v)
	}
	return err
}

func (p *parts) setLastInGroup(last bool) {
	s, group := p.group()
	if group == nil {
		return
	}
	if i := p.find(wire.MQMDE); i >= 0 {
		s.Data = bytes.Clone(s.Data)
		p.headers[i] = s
	}
	flags := s.Int(group.Flags) &^ wire.LastInGroup
	if last {
		flags |= wire.InGroup | wire.LastInGroup
	}
	s.SetInt(group.Flags, flags)
}

// integerOf converts as JMS's getIntProperty does, but takes a long that fits, and null as 0.
func integerOf(v message.Value) (int32, error) {
	switch v.Kind {
	case message.KindNull, message.KindInt, message.KindLong:
		if math.MinInt32 <= v.Int && v.Int <= math.MaxInt32 {
			return int32(v.Int), nil
		}
	case message.KindText:
		if n, err := strconv.ParseInt(string(v.Text), 10, 32); err == nil {
			return int32(n), nil
		}
	}
	return 0, errors.New("it is not a 32-bit integer")
}

// charsetNames are Java's names for the character sets that it does not name by their CCSID.
var charsetNames = map[string]int32{"utf-8": 1208, "utf8": 1208, "utf-16": 1200, "us-ascii": 367, "iso-8859-1": 819,
	"iso-8859-2": 912, "iso-8859-5": 915, "iso-8859-7": 813, "iso-8859-9": 920, "iso-8859-15": 923, "shift_jis": 943,
	"euc-jp": 954, "euc-kr": 970, "big5": 950, "gbk": 1386, "gb18030": 5488}

func ccsidOf(v message.Value) (int32, error) {
	name := strings.ToLower(string(v.Text))
	if ccsid, ok := charsetNames[name]; ok {
		return ccsid, nil
	}
	for _, prefix := range [...]string{"ibm-", "ibm", "cp", "windows-"} {
		name = strings.TrimPrefix(name, prefix)
	}
	v.Text = []byte(name)
	ccsid, err := integerOf(v)
	if err != nil || ccsid <= 0 || ccsid > math.MaxUint16 {
		return 0, errors.New(`it is neither a CCSID nor a name such as "UTF-8" or "IBM037"`)
	}
	return ccsid, nil
}

// setUserProperties applies the other changes to the usr folder. Without an MQRFH2 they are dropped, unless mayAdd.
func (p *parts) setUserProperties(changes []change, mayAdd bool) (err error) {
	changes = slices.DeleteFunc(changes, func(c change) bool { return fieldProperties[string(c.name)] })
	hasHeader := p.find(wire.MQRFH2) >= 0
	if len(changes) == 0 || !hasHeader && !mayAdd {
		return nil
	}
	add := make([]byte, 0, 64*len(changes))
	for _, c := range changes {
		var room [64]byte
		switch {
		case c.value == nil:
		case len(c.name) == 0 || !utf8.Valid(c.name):
			return fmt.Errorf("property %q: its name is empty or not valid UTF-8", c.name)
		default:
			if add, err = appendValueElement(add, appendElementName(room[:0], c.name), nil, c.value, false); err != nil {
				return fmt.Errorf("property %q: %w", c.name, err)
			}
		}
	}
	if !hasHeader {
		p.headers = append(p.headers, wire.NewRFH2(p.md.Coding, 0))
	}
	var changed map[string]bool // made only if there is a usr folder to search
	return p.edit(folderEdit{folder: "usr", add: add, replace: func(e wire.Element) []byte {
		if changed == nil {
			changed = map[string]bool{}
			for _, c := range changes {
				changed[string(c.name)] = true
			}
		}
		if changed[string(propertyName(e.Name))] {
			return nil
		}
		return e.Whole
	}})
}
