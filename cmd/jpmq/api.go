package main

import (
	"context"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/admin"
)

const defaultHTTP = "127.0.0.1:8672"

// apiFlags is embedded by the commands that use a broker's HTTP API.
type apiFlags struct {
	HTTP brokerAddresses `group:"Connection" name:"http" env:"JPMQ_HTTP" sep:"none" placeholder:"ADDRESS" help:"The broker's HTTP API, as [http[s]://][USER[:PASSWORD]@]HOST:PORT. For a cluster, several: repeated, or with commas between. The password may be in JPMQ_PASSWORD instead. Default: 127.0.0.1:8672."`
	transportFlags
}

func (f *apiFlags) client() (*admin.Client, error) {
	security, err := f.tlsConfig()
	if err != nil {
		return nil, err
	}
	addresses := f.HTTP.or(defaultHTTP)
	return admin.New(admin.Config{
		Address: addresses[0], Others: addresses[1:], Password: os.Getenv("JPMQ_PASSWORD"),
		TLS: security, Timeout: time.Duration(f.Timeout),
	})
}

// list prints one of the API's lists, whose path is also the plural of what it holds.
func list[R any](api *apiFlags, output jsonFlag, what string, query url.Values, format func([]R) string) error {
	broker, err := api.client()
	if err != nil {
		return err
	}
	var rows answer[[]R]
	if err := broker.JSON(context.Background(), http.MethodGet, admin.Path(what), query, nil, &rows); err != nil {
		return err
	}
	if len(rows.value) == 0 && !output.JSON {
		notef("no %s", what)
		return nil
	}
	return rows.print(output, format)
}

// parameters makes a query of names and values in turn, without the empty values.
func parameters(pairs ...string) url.Values {
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return query
}
