package grammar

import (
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/codec"
)

// AppendPacked appends a rule in a form that is far quicker to read than its text. That is only for memory.
func AppendPacked(buf []byte, rule *algorithms.Rule) []byte {
	buf = codec.AppendNumber(append(buf, byte(rule.Algorithm), byte(rule.Calendar.Period)), rule.Limit.Floor())
	switch c := &rule.Calendar; {
	case rule.Algorithm.IsBucket():
		return rule.Rate.AppendTo(codec.AppendNumber(buf, rule.Limit.Billionths()))
	case c.Period == 0:
		return codec.AppendFlag(codec.AppendNumber(buf, rule.Window), rule.FromFirst)
	case c.Zone == time.UTC:
		return codec.AppendText(append(buf, c.Months, c.Days), "")
	default:
		return codec.AppendText(append(buf, c.Months, c.Days), c.Zone.String())
	}
}

// ReadPacked is the inverse of AppendPacked.
func ReadPacked(in *codec.Reader, rule *algorithms.Rule) (err error) {
	*rule = algorithms.Rule{}
	c := &rule.Calendar
	rule.Algorithm, c.Period, rule.Limit = algorithms.Algorithm(in.Byte()), algorithms.Period(in.Byte()), algorithms.Units(in.Number())
	switch {
	case rule.Algorithm.IsBucket():
		rule.Limit = algorithms.NewAmount(rule.Limit.Floor(), in.Number())
		rule.Rate = algorithms.ReadRate(in)
	case c.Period == 0:
		rule.Window, rule.FromFirst = algorithms.Micros(in.Number()), in.Flag()
	default:
		c.Months, c.Days, c.Zone = in.Byte(), in.Byte(), time.UTC
		if name := in.Text(); len(name) > 0 {
			c.Zone, err = loadZone(name)
		}
	}
	return err
}
