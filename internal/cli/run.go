package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/pprof"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"busway/internal/server"
	"busway/internal/topology"
)

func newRunCommand() *cobra.Command {
	var engines []string
	var dataDir, listen, adminListen, logFormat, profile string
	var verbose bool
	cmd := &cobra.Command{
		Use:   "run [FILE...]",
		Short: "Run the engines of one or more bus files",
		Long: `Run every engine in the bus files, or only those named with --engine.

With no file, run one engine on 127.0.0.1:5672, with its admin API on 127.0.0.1:8672, and make each queue on first use.
A line with the word "ready" says that all engines are listening. SIGINT or SIGTERM stops them cleanly, and SIGHUP
has them read their files again.

An engine with a "store" may be run by several processes: one serves, and the others stand by to take over.`,
		Example: `  busway run
  busway run examples/two-buses.yaml
  busway run examples/two-buses.yaml --engine ME5 --data /var/lib/busway
  busway run bus.yaml --engine ME3 --listen 127.0.0.1:5675 --admin-listen 127.0.0.1:8675`,
		SuggestFor:        []string{"start", "serve", "server"},
		ValidArgsFunction: busFiles,
		RunE: func(cmd *cobra.Command, files []string) error {
			log, err := newLog(cmd.ErrOrStderr(), logFormat, verbose)
			if err != nil {
				return err
			}
			selected, err := selectEngines(files, engines, listen)
			if err == nil {
				err = rebind(selected, "--admin-listen", adminListen, topology.Selection.AdminOn)
			}
			if err != nil {
				return err
			}
			if os.Getenv("GOGC") == "" {
				server.PaceCollector()
			}
			server.HeedMemoryCap(log)
			if profile != "" {
				stop, err := startProfile(profile)
				if err != nil {
					return err
				}
				defer stop()
			}
			group := &server.Group{World: server.RealWorld(log), DataDir: dataDir, Whole: len(engines) == 0 && listen+adminListen == ""}
			hangUps := make(chan os.Signal, 1)
			signal.Notify(hangUps, syscall.SIGHUP)
			defer signal.Stop(hangUps)
			return group.Run(cmd.Context(), selected, func(listening []string) {
				go reloadOn(cmd.Context(), hangUps, group)
				_, _ = fmt.Fprintln(cmd.OutOrStdout(), "ready:", strings.Join(listening, ", "))
			})
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&engines, "engine", nil, "run only this engine, as `NAME` or NAME@BUS; may be repeated")
	flags.StringVar(&dataDir, "data", "./data", "keep each engine's store in `DIR`/BUS/ENGINE")
	flags.StringVar(&listen, "listen", "", "listen for AMQP on `ADDR`, when one engine is run")
	flags.StringVar(&adminListen, "admin-listen", "", "serve the admin API on `ADDR`, when one engine is run")
	flags.StringVar(&logFormat, "log-format", "text", "write the log as `text` or json")
	flags.BoolVar(&verbose, "verbose", false, "also log why each connection ended, and what the store does")
	flags.StringVar(&profile, "cpu-profile", "", "write a CPU profile of the whole run to `FILE`, for go tool pprof")
	offer(cmd, folders, "data")
	offer(cmd, anyFile, "cpu-profile")
	offer(cmd, choices("text", "json"), "log-format")
	return cmd
}

func startProfile(path string) (stop func(), err error) {
	f, err := os.Create(path)
	if err != nil {
		return nil, fmt.Errorf("--cpu-profile: %w", err)
	}
	return func() {
		pprof.StopCPUProfile()
		_ = f.Close() // pprof says if the profile is cut short
	}, pprof.StartCPUProfile(f)
}

func reloadOn(ctx context.Context, signals <-chan os.Signal, group *server.Group) {
	for {
		select {
		case <-signals:
			group.Reload(ctx, "SIGHUP")
		case <-ctx.Done():
			return
		}
	}
}

func selectEngines(files, engines []string, listen string) ([]topology.Selection, error) {
	if len(files) > 0 {
		selected, err := topology.Load(files, engines)
		if err != nil {
			return nil, err
		}
		return selected, rebind(selected, "--listen", listen, topology.Selection.ListenOn)
	}
	if len(engines) > 0 {
		return nil, errors.New("--engine picks from a bus file, but none is given: busway run FILE --engine NAME")
	}
	bus, err := topology.Default(listen)
	if err != nil {
		return nil, err
	}
	return []topology.Selection{{Bus: bus, Engine: bus.Engines[0]}}, nil
}

// rebind applies a flag that gives the one selected engine another address, if the flag is set.
func rebind(selected []topology.Selection, flag, address string, on func(topology.Selection, string) (topology.Selection, error)) (err error) {
	if address == "" {
		return nil
	} else if len(selected) != 1 {
		return fmt.Errorf("%s is for one engine, but %d would run: pick one with --engine", flag, len(selected))
	}
	selected[0], err = on(selected[0], address)
	return err
}
