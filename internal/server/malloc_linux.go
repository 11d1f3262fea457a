package server

// With cgo, the embedded store takes its memtables and cache from malloc. Left alone, glibc's keeps freed memtables in an
// arena for each thread, which triples the store's memory under load.

/*
#include <stdlib.h>
#include <malloc.h>

static void tuneMalloc(void) {
#ifdef __GLIBC__
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, 1 << 20);
	mallopt(M_TRIM_THRESHOLD, 4 << 20);
#endif
}
*/
import "C"

func init() { C.tuneMalloc() }
