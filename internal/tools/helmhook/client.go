package helmhook

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
)

const serviceAccountDir = "/var/run/secrets/kubernetes.io/serviceaccount/"

var (
	errNotFound = errors.New("not found")
	errConflict = errors.New("changed meanwhile")
)

// client calls the Kubernetes API. Kubernetes's own client is too large to link for three kinds of call.
type client struct {
	http       *http.Client
	url, token string
	// changes gets a line for each one made.
	changes io.Writer
}

func newInClusterClient(changes io.Writer) (*client, error) {
	token, tokenErr := os.ReadFile(serviceAccountDir + "token")
	authority, authorityErr := os.ReadFile(serviceAccountDir + "ca.crt")
	if err := errors.Join(tokenErr, authorityErr); err != nil {
		return nil, fmt.Errorf("this runs only in a pod that has a service account: %w", err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	addr := net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT"))
	return &client{
		http:    &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}},
		url:     "https://" + addr,
		token:   string(token),
		changes: changes,
	}, nil
}

// call returns the object that a GET fetches.
func (c *client) call(ctx context.Context, method, path, body string) (fetched object, err error) {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, strings.NewReader(body))
	if err != nil {
		return fetched, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return fetched, err
	}
	defer func() { _ = response.Body.Close() }()

	switch {
	case response.StatusCode >= http.StatusBadRequest:
		err = fmt.Errorf("%s %s: %w", method, path, refusal(response))
	case method == http.MethodGet:
		err = json.NewDecoder(response.Body).Decode(&fetched)
	default:
		_, _ = fmt.Fprintln(c.changes, method, path)
	}
	return fetched, err
}

func refusal(response *http.Response) error {
	switch response.StatusCode {
	case http.StatusNotFound:
		return errNotFound
	case http.StatusConflict:
		return errConflict
	}
	status := struct{ Message string }{response.Status}
	_ = json.NewDecoder(response.Body).Decode(&status) // a proxy's reply may not be JSON
	return errors.New(status.Message)
}
