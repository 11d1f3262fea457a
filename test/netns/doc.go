// Package netns runs random buses as real processes, each in a network namespace of its own, through partitions, packet
// loss and signals, and has package audit judge what their applications saw. All of it is tests, which need Linux, root,
// iproute2 and nftables. By default they play one short round. For an hour of long ones:
//
//	go test ./test/netns -v -timeout 0 -seed 1000 -for 1h -jms
package netns
