package cli

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"busway/internal/tlsconn"
)

// tlsFlags each name a file.
var tlsFlags = []string{"ca", "cert", "key"}

func addTLSFlags(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.String("ca", "", "with amqps or https, trust the authorities in this PEM `FILE`, not the system's")
	flags.String("cert", "", "with amqps or https, log in with the certificate in this PEM `FILE`")
	flags.String("key", "", "the `FILE` with the key of --cert (default: the same one)")
	offer(cmd, anyFile, tlsFlags...)
}

// tlsOf reads the files of a command's TLS flags.
func tlsOf(flags *pflag.FlagSet) (*tls.Config, error) {
	files := map[string][]byte{}
	for _, name := range tlsFlags {
		if file := flags.Lookup(name).Value.String(); file != "" {
			content, err := os.ReadFile(file)
			if files[name] = content; err != nil {
				return nil, fmt.Errorf("--%s: %w", name, err)
			}
		}
	}
	config := new(tls.Config)
	if ca, ok := files["ca"]; ok {
		config.RootCAs = x509.NewCertPool()
		if err := tlsconn.AddAuthorities(ca, config.RootCAs); err != nil {
			return nil, fmt.Errorf("--ca: %w", err)
		}
	}
	cert, hasCert := files["cert"]
	key, hasKey := files["key"]
	switch {
	case !hasCert && hasKey:
		return nil, errors.New("--key needs --cert")
	case !hasCert:
		return config, nil
	case !hasKey:
		key = cert
	}
	pair, err := tlsconn.KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("--cert and --key: %w", err)
	}
	// It is sent even if the server names other authorities, so that the refusal says what is wrong with it.
	config.Certificates = []tls.Certificate{*pair}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair, nil }
	return config, nil
}
