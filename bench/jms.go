package main

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"busway/internal/load"
)

const libertyVersion = "25.0.0.12"

// liberty is WebSphere's own messaging engine, with the program in its JVM.
var liberty = &system{name: "liberty", title: "SIBus in Open Liberty " + libertyVersion, syncs: true, warmUp: 400_000, start: startLiberty,
	only: func(w workload) bool { return w.route.byJMS() }}

const libertySettings = `<server>
  <featureManager>
    <feature>servlet-6.0</feature><feature>jndi-1.0</feature>
    <feature>messaging-3.1</feature><feature>messagingServer-3.0</feature><feature>messagingClient-3.0</feature>
  </featureManager>
  <httpEndpoint id="defaultHttpEndpoint" host="127.0.0.1" httpPort="%d" httpsPort="-1"/>
  <wasJmsEndpoint id="InboundJmsCommsEndpoint" enabled="false"/>
  <messagingEngine><queue id="` + localQueue + `" maxMessageDepth="10000000"/></messagingEngine>
  <jmsConnectionFactory jndiName="jms/cf">
    <properties.wasJms persistentMapping="AssuredPersistent"/><connectionManager maxPoolSize="100"/>
  </jmsConnectionFactory>
  <webApplication location=%q contextRoot="/"/>
</server>`

// buildJava builds the program in bench/jms once, and returns the folder of its products.
var buildJava = sync.OnceValues(func() (string, error) {
	_, here, _, _ := runtime.Caller(0)
	dir := filepath.Join(filepath.Dir(here), "jms")
	return filepath.Join(dir, "target"), execute(context.Background(), nil, "mvn", "--batch-mode", "--quiet", "--file", dir,
		"package", "dependency:build-classpath", "-Dmdep.outputFile=target/classpath")
})

// addQpid gives a broker the routes of JMS, if any is wanted. All brokers share one client, and so its warming up.
func (d *deployment) addQpid(ctx context.Context, l *lab, routes map[route]bool, broker, queue string) error {
	if !slices.ContainsFunc(slices.Collect(maps.Keys(routes)), route.byJMS) {
		return nil
	}
	if l.qpid == "" {
		built, err := buildJava()
		libraries, readErr := os.ReadFile(filepath.Join(built, "classpath"))
		ports, portErr := l.FreePorts(1)
		if err := cmp.Or(err, readErr, portErr); err != nil {
			return err
		}
		classes := filepath.Join(built, "classes") + string(os.PathListSeparator) + string(libraries)
		if err := l.serve(ctx, "qpid", "ready", nil, "java", "-XX:+UseParallelGC", "-cp", classes, "busway.bench.QpidServer", fmt.Sprint(ports[0])); err != nil {
			return err
		}
		l.qpid = hostPort(ports[0])
	}
	d.addJMS(l.qpid, url.Values{"broker": {"amqp://" + broker}, "queue": {queue}})
	return nil
}

func (d *deployment) addJMS(program string, target url.Values) {
	for _, r := range []route{jms, jmsInMemory, jmsTemplate} {
		d.ways[r] = func(ctx context.Context, o load.Options) (result outcome, err error) {
			query := maps.Clone(target)
			for name, value := range map[string]any{"count": o.Count, "size": o.Size, "producers": o.Producers, "transaction": o.Transaction,
				"persistent": !o.NonPersistent, "template": r == jmsTemplate} {
				query.Set(name, fmt.Sprint(value))
			}
			var answer struct{ Elapsed, P50, P99, CPU time.Duration }
			if err := getJSON(ctx, "http://"+program+"/load?"+query.Encode(), &answer); err != nil {
				return result, err
			}
			return outcome{load.Result{Received: o.Count, Rate: float64(o.Count) / answer.Elapsed.Seconds(), P50: answer.P50, P99: answer.P99}, answer.CPU}, nil
		}
	}
}

func startLiberty(ctx context.Context, l *lab, _ map[route]bool) (*deployment, error) {
	home, err := l.Install("liberty-"+libertyVersion, func(dir string) error {
		err := execute(ctx, nil, "mvn", "--batch-mode", "--quiet", "dependency:copy", "-DoutputDirectory="+l.Path(),
			"-Dartifact=io.openliberty:openliberty-runtime:"+libertyVersion+":zip")
		if err != nil {
			return err
		}
		archive, err := zip.OpenReader(l.Path("openliberty-runtime-" + libertyVersion + ".zip"))
		if err != nil {
			return err
		}
		return errors.Join(os.CopyFS(dir, archive), archive.Close())
	})
	built, buildErr := buildJava()
	ports, portErr := l.FreePorts(1)
	if err := cmp.Or(err, buildErr, portErr); err != nil {
		return nil, err
	}
	if err := l.Write("liberty/servers/bench/server.xml", fmt.Sprintf(libertySettings, ports[0], filepath.Join(built, "load.war"))); err != nil {
		return nil, err
	}
	d := deploy(nil)
	d.addJMS(hostPort(ports[0]), url.Values{"queue": {localQueue}})
	return d, l.serve(ctx, "liberty", "CWWKF0011I", []string{"WLP_USER_DIR=" + l.Path("liberty")}, "sh", filepath.Join(home, "wlp", "bin", "server"), "run", "bench")
}
