package selector

import (
	"math"
	"testing"
)

// Each case is a kind of selector to which SIBus gives another answer, or which it refuses. JMS decides them.
func TestJMSWinsOverSIBus(t *testing.T) {
	m := newMessage(t, properties{"n": int32(1), "s": "x", "t": true, "byte": int8(1), "short": int16(-1),
		"nan": math.NaN(), "emoji": "😀", "under": "x_"})
	for _, c := range []struct {
		name    string
		want    truth
		sources []string
	}{
		{"arithmetic groups from the left", yes, []string{"10 - 3 - 2 = 5", "10 - 3 + 2 = 9", "64 / 4 / 2 = 8"}},
		{"unlike types compare false", no, []string{"s = 1", "s <> 1", "n = 'x'", "t > 0", "n = TRUE", "s BETWEEN 0 AND 2", "n IN ('1')"}},
		{"bytes and shorts promote", yes, []string{"byte = byte", "-short = 1", "short - short = 0"}},
		{"NaN has no order", no, []string{"nan >= nan", "nan BETWEEN 0 AND 2"}},
		{"a lone % needs a string", unknown, []string{"none LIKE '%'", "none NOT LIKE '%'", "n LIKE '%'"}},
		{"%% is any run", yes, []string{"s LIKE '%%'", "s LIKE '%%%'"}},
		{"_ is one character", yes, []string{"emoji LIKE '_'", "emoji NOT LIKE '__'", "s LIKE 'x' ESCAPE '😀'"}},
		{"a wildcard may be the escape", yes, []string{"under LIKE 'x__' ESCAPE '_'", "s NOT LIKE 'x%%' ESCAPE '%'"}},
		{"a negative fraction is a literal", yes, []string{"n > -0.5", "0 = -0.0"}},
		{"the provider adds no properties", yes, []string{"JMSXUserID IS NULL", "JMSXAppID IS NULL"}},
	} {
		t.Run(c.name, func(t *testing.T) { check(t, m, c.want, c.sources...) })
	}
	for _, source := range []string{"n = 08", "n < 1e999"} {
		if _, err := Parse(source); err == nil {
			t.Errorf("%q is accepted, though Java has no such literal", source)
		}
	}
}

func TestSIBusDecidesWhereJMSIsSilent(t *testing.T) {
	m := newMessage(t, properties{"n": int32(1), "s": "x", "t": true})
	check(t, m, unknown, "n LIKE '1'", "n NOT LIKE '1'", "s > s", "t >= t", "s + s = s", "n / 0 = 1")
	check(t, m, yes, "s LIKE '!x' ESCAPE '!'", "2147483647 + 1 < 0")
	check(t, m, no, "JMSPriority = 'x'", "JMSDeliveryMode = 2")
}
