package qmgr

import "time"

const (
	maxRounds = 4

	canSequence, canConvert, canSplit = 0x01, 0x02, 0x04 // the first byte of capabilities
	canList, canFast                  = 0x01, 0x02       // the second

	badCCSID, badEncoding, badTransmission, badLevel = 0x01, 0x02, 0x04, 0x08
	badMessageSize, badBatch, badHeartbeat           = 0x10, 0x20, 0x80
)

// terms are the initial data, as far as level 4 goes.
type terms struct {
	level, refused                  byte
	can, rejected                   [2]byte
	batch, ccsid                    uint16
	transmission, messageSize, wrap int32
	channel, manager                string
	heartbeat                       int32
}

func (t *terms) fields(l layout) {
	var reserved uint16
	l.tag("ID")
	l.octet(&t.level)
	l.octet(&t.can[0])
	l.octet(&t.rejected[0])
	l.octet(&t.refused)
	l.short(&reserved)
	l.short(&t.batch)
	l.long(&t.transmission)
	l.long(&t.messageSize)
	l.long(&t.wrap)
	l.name(&t.channel, 20)
	l.octet(&t.can[1])
	l.octet(&t.rejected[1])
	l.short(&t.ccsid)
	l.name(&t.manager, 48)
	l.long(&t.heartbeat)
	l.short(&reserved)
}

func (t *terms) interval() time.Duration {
	if t.heartbeat == 0 {
		return 1000 * time.Hour
	}
	return time.Duration(t.heartbeat) * time.Second
}

func (t *terms) after(sequence int32) int32 { return sequence%t.wrap + 1 }

func (c Config) offer() terms {
	return terms{
		level: c.Level, can: [2]byte{canSequence | canConvert | canSplit, canList | canFast}, batch: c.BatchSize,
		transmission: c.TransmissionSize, messageSize: c.MessageSize, wrap: c.Wrap, manager: c.Name, heartbeat: c.Heartbeat,
	}
}

// meet moves t to what both ends can do, and returns the error bits for what the other end must change.
func (t *terms) meet(other terms) (refused byte) {
	t.level, t.batch = min(t.level, other.level), min(t.batch, other.batch)
	t.transmission, t.messageSize = min(t.transmission, other.transmission), min(t.messageSize, other.messageSize)
	if t.heartbeat != 0 && (other.heartbeat == 0 || other.heartbeat > t.heartbeat) {
		t.heartbeat = other.heartbeat
	}
	for i := range t.can {
		t.can[i] &= other.can[i] &^ other.rejected[i]
	}
	for bit, differs := range map[byte]bool{
		badLevel: t.level != other.level, badBatch: t.batch != other.batch, badHeartbeat: t.heartbeat != other.heartbeat,
		badTransmission: t.transmission != other.transmission, badMessageSize: t.messageSize != other.messageSize,
	} {
		if differs {
			refused |= bit
		}
	}
	return refused
}

func (c *conn) sendTerms(flags, refused byte) error {
	t, w := c.terms, c.begin(Segment{Type: TypeID, Flags: flags})
	t.ccsid, t.refused = w.CCSID, refused
	t.fields(w)
	size := 104
	if t.level >= 11 {
		size = 240
	} else if t.level >= 9 {
		size = 208
	}
	w.raw(make([]byte, HeaderSize+size-len(w.b)))
	c.end()
	return c.out.Flush()
}

func (c *conn) receiveTerms() (s Segment, t terms, err error) {
	if s, err = c.receive(); err != nil {
		return s, t, err
	} else if s.Type != TypeID {
		return s, t, unexpected(s, "initial data")
	}
	r := s.reader()
	switch t.fields(r); {
	case t.wrap != c.Wrap && r.err == nil:
		return s, t, faultf(CodeWrap, "the partner wraps at %d, and this end at %d", t.wrap, c.Wrap)
	case s.LUWID != LUWID{} || t.can[0]&canSequence == 0 || t.manager == "" || t.batch == 0 || t.ccsid != s.coding.CCSID:
		r.fail("the initial data is %+v, in CCSID %d and with the LUWID %x", t, s.coding.CCSID, s.LUWID)
	}
	return s, t, r.err
}

// call negotiates as the end that dialled, and returns the partner's name.
func (c *conn) call(channel string) (partner string, err error) {
	c.terms.channel = channel
	for range maxRounds {
		if err := c.sendTerms(FlagConfirm|FlagFirst|FlagLast, 0); err != nil {
			return "", err
		}
		s, answer, err := c.receiveTerms()
		if err != nil {
			return "", err
		}
		offered := c.terms
		switch tooMuch := c.terms.meet(answer); {
		case answer.channel != channel || tooMuch != 0:
			return "", faultf(CodeBadData, "the answer to %+v is %+v", offered, answer)
		case !s.has(FlagError) && (answer.refused != 0 || answer.level != offered.level):
			return "", faultf(CodeBadData, "an answer without the error flag is %+v", answer)
		case !s.has(FlagError):
			return answer.manager, nil
		case answer.refused&(badCCSID|badEncoding) != 0:
			c.writer.Coding = s.coding
		}
	}
	return "", faultf(CodeBadData, "no agreement after %d rounds", maxRounds)
}

// respond negotiates as the end that was dialled, and returns the partner's name.
func (c *conn) respond(admit func(channel string) error) (partner string, err error) {
	for range maxRounds {
		s, offer, err := c.receiveTerms()
		if err != nil {
			return "", err
		} else if !s.has(FlagConfirm) {
			return "", unexpected(s, "initial data that asks for an answer")
		} else if err := admit(offer.channel); err != nil {
			return "", err
		}
		c.terms.channel = offer.channel
		refused := c.terms.meet(offer)
		if !c.Converts && s.coding.CCSID != c.Coding.CCSID {
			refused |= badCCSID
		}
		if !c.Converts && s.coding.LittleEndian != c.Coding.LittleEndian {
			refused |= badEncoding
		}
		if refused == 0 {
			return offer.manager, c.sendTerms(0, 0)
		}
		if err := c.sendTerms(FlagError, refused); err != nil {
			return "", err
		}
	}
	return "", faultf(CodeBadData, "no agreement after %d rounds", maxRounds)
}
