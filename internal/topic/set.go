package topic

import "slices"

// A set allocates nothing while it is small. The zero set is empty.
type set[T comparable] struct {
	first [16]T
	count int // of first
	more  map[T]struct{}
}

// add reports whether v is new.
func (s *set[T]) add(v T) bool {
	if _, there := s.more[v]; there || slices.Contains(s.first[:s.count], v) {
		return false
	}
	if s.count < len(s.first) {
		s.first[s.count] = v
		s.count++
	} else {
		put(&s.more, v, struct{}{})
	}
	return true
}

// put and drop keep a map nil while it is empty, because a map never gives memory back.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func drop[K comparable, V any](m *map[K]V, key K) {
	if delete(*m, key); len(*m) == 0 {
		*m = nil
	}
}
