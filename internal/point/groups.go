package point

import (
	"maps"

	"busway/internal/list"
)

// A binding keeps a group with its first consumer until that ends. Groups share 65,536 places, so their number costs
// nothing.
type binding struct {
	owner *Consumer
	taken uint64 // messages, less those that went back before the application had them
}

// taker returns the consumer whose turn it is, unless the message's group has one.
func (v *view) taker(e *list.Entry) *Consumer {
	if group := e.Message.Group; group != 0 {
		if b, bound := v.groups[uint16(group)]; bound {
			return b.owner
		}
	}
	return v.hungry.Front().Value.(*Consumer)
}

// take takes a message for its taker, and binds its group.
func (c *Consumer) take(e *list.Entry) {
	if v, group := c.view, uint16(e.Message.Group); e.Message.Group != 0 {
		if v.groups == nil {
			v.groups = map[uint16]binding{}
		}
		v.groups[group], c.hasGroups = binding{c, v.groups[group].taken + 1}, true
	}
	e.List().Take(e)
}

// untake puts back a message that the application never had. A group that it has had nothing of is free again.
func (c *Consumer) untake(e *list.Entry) {
	group := uint16(e.Message.Group)
	switch b := c.view.groups[group]; {
	case e.Message.Group == 0 || b.owner != c:
	case b.taken == 1:
		delete(c.view.groups, group)
	default:
		c.view.groups[group] = binding{c, b.taken - 1}
	}
	e.List().Release(e)
}

func (c *Consumer) leaveGroups() {
	if c.hasGroups {
		c.hasGroups = false
		maps.DeleteFunc(c.view.groups, func(_ uint16, b binding) bool { return b.owner == c })
	}
}
