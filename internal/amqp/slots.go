package amqp

// slots hands out channel or handle numbers, reusing freed ones first.
type slots[T any] struct {
	items []*T // nil where free
	free  []uint32
}

// add gives v a number no higher than limit, if there is one.
func (s *slots[T]) add(v *T, limit uint32) (n uint32, ok bool) {
	if last := len(s.free) - 1; last >= 0 {
		n, s.free = s.free[last], s.free[:last]
		s.items[n] = v
		return n, true
	}
	if n = uint32(len(s.items)); n > limit {
		return 0, false
	}
	s.items = append(s.items, v)
	return n, true
}

func (s *slots[T]) get(n uint32) *T {
	if n >= uint32(len(s.items)) {
		return nil
	}
	return s.items[n]
}

// remove frees n if v still holds it, and reports whether it did.
func (s *slots[T]) remove(n uint32, v *T) bool {
	if s.get(n) != v {
		return false
	}
	s.items[n] = nil
	s.free = append(s.free, n)
	return true
}

// all yields what is held. The loop's body may add and remove.
func (s *slots[T]) all(yield func(*T) bool) {
	for i := 0; i < len(s.items); i++ {
		if v := s.items[i]; v != nil && !yield(v) {
			return
		}
	}
}
