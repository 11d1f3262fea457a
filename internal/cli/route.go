package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"busway/internal/admin/api"
)

func newRouteCommand() *cobra.Command {
	var admin adminClient
	var markedTopic bool
	cmd := &cobra.Command{
		Use:   "route ADDRESS",
		Short: "Explain how an address resolves, and which way a message would go",
		Long: `Explain how an engine resolves an address, and which points a message sent there would pass. Nothing is sent.

The engine knows only its own bus, so the answer ends at a link. The exit code is 1 if the address does not resolve.`,
		Example: `  busway route Q1@Bus2
  busway route news/sport --topic --admin 127.0.0.1:8682 --json`,
		Args: argsBetween(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			query := url.Values{"address": args}
			if markedTopic {
				query.Set("topic", "true")
			}
			route, err := show(cmd, &admin, api.RoutePath+"?"+query.Encode(), nil, formatRoute)
			if err != nil || route.Error == "" {
				return err
			}
			return errors.New(route.Error)
		},
	}
	admin.addFlags(cmd)
	cmd.Flags().BoolVar(&markedTopic, "topic", false, "mark the address as a topic, as a JMS Topic is")
	return cmd
}

func formatRoute(r api.Route) []byte {
	var out bytes.Buffer
	fmt.Fprintln(&out, printable(fmt.Sprintf("%s, at %s of %s", r.Address, r.Engine, r.Bus)))

	var attributes, points [][]string
	for _, a := range r.Attributes {
		attributes = append(attributes, []string{a.Key, cmp.Or(a.Value, "not set"), a.From})
	}
	for _, p := range r.Points {
		points = append(points, []string{p.Kind + ":" + p.Destination, strings.Join(p.Engines, " or "), p.Note})
	}
	writeTable(&out, "STEP\tRESULT", routeSteps(r))
	writeTable(&out, "ATTRIBUTE\tVALUE\tFROM", attributes)
	writeTable(&out, "POINT\tON\tNOTES", points)
	if r.Refused != "" {
		fmt.Fprintf(&out, "\nREFUSED: %s\n", printable(r.Refused))
	}
	return out.Bytes()
}

func routeSteps(r api.Route) (steps [][]string) {
	add := func(step, result string) {
		if result != "" {
			steps = append(steps, []string{step, result})
		}
	}
	for _, a := range r.Aliases {
		add("alias", a.Name+" stands for "+a.Target)
	}
	if d := r.Destination; d != nil {
		add("destination", fmt.Sprintf("%s on %s (%s)", d.Name, d.Bus, d.Kind))
		add("topic", d.Topic)
		add("defined by", d.Definition)
		add("member", describeMember(d.Member, d.Owners))
	}
	if m := r.Mediation; m != nil && m.External {
		add("mediation", "external, on "+describeMember(m.Member, m.Owners))
	} else if m != nil {
		add("mediation", "steps, on "+describeMember(m.Member, m.Owners))
	}
	add("via", strings.Join(r.Via, " via "))
	add("next hop", r.NextHop)
	add("gateway", r.Gateway)
	return steps
}

func describeMember(member string, owners []string) string {
	if engines := strings.Join(owners, ", "); engines != member {
		return member + " (" + engines + ")"
	}
	return member
}
