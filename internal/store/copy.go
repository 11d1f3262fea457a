package store

import "context"

// Copy writes the pairs in [from, to) to another store, a page in each commit.
func Copy(ctx context.Context, source Scanner, target Store, from, to []byte) error {
	var batch Batch
	return eachPage(ctx, source, from, to, func(pairs []Pair) error {
		batch.Reset()
		for _, p := range pairs {
			batch.Set(p.Key, nil, p.Value)
		}
		return target.Commit(ctx, &batch)
	})
}
