//go:build !linux

package main

import "context"

func studyWAN(context.Context, *lab, plan) (string, error) {
	return "Left out: it needs Linux's network namespaces.\n", nil
}
