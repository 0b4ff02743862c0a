//go:build interop

package interop

import (
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"
)

// For so long, a new pod's name leads nowhere, or to the address that it had before. Caches
// differ, so the second pod of each release goes without for over a lease more than the others.
const shortLag, longLag = time.Second, 4 * time.Second

// laggingDNS answers for the pods of headless Services, as they were a while ago.
type laggingDNS struct{ latest, afterShortLag, afterLongLag atomic.Pointer[kubeState] }

func startLaggingDNS(t *testing.T) *laggingDNS {
	conn, err := new(net.ListenConfig).ListenPacket(t.Context(), "udp", bridgeIP+":53")
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	d := new(laggingDNS)
	for _, view := range []*atomic.Pointer[kubeState]{&d.latest, &d.afterShortLag, &d.afterLongLag} {
		view.Store(new(kubeState))
	}
	go func() {
		for buf := make([]byte, 1500); ; {
			n, from, err := conn.ReadFrom(buf)
			if err != nil {
				return
			}
			_, _ = conn.WriteTo(answerFrom(d.viewOf(from), buf[:n]), from)
		}
	}()
	return d
}

func (d *laggingDNS) learn(s *kubeState) {
	d.latest.Store(s)
	time.AfterFunc(shortLag, func() { d.afterShortLag.Store(s) })
	time.AfterFunc(longLag, func() { d.afterLongLag.Store(s) })
}

func (d *laggingDNS) viewOf(asker net.Addr) *kubeState {
	for _, p := range d.latest.Load().pods {
		if strings.HasPrefix(asker.String(), p.Status.PodIP+":") && strings.HasSuffix(p.Metadata.Name, "-1") {
			return d.afterLongLag.Load()
		}
	}
	return d.afterShortLag.Load()
}

func answerFrom(view *kubeState, query []byte) []byte {
	var m dnsmessage.Message
	if m.Unpack(query) != nil {
		return nil
	}
	q := m.Questions[0]
	m.Response, m.Authoritative, m.RCode, m.Additionals = true, true, dnsmessage.RCodeNameError, nil
	host, service, _ := strings.Cut(strings.TrimSuffix(q.Name.String(), "."+namespace+".svc.cluster.local."), ".")
	endpoints, _ := view.readyEndpoints(service)
	for _, e := range endpoints {
		if e.Hostname != host {
			continue
		}
		m.RCode = dnsmessage.RCodeSuccess
		if q.Type == dnsmessage.TypeA {
			m.Answers = append(m.Answers, dnsmessage.Resource{
				Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: &dnsmessage.AResource{A: netip.MustParseAddr(e.Addresses[0]).As4()},
			})
		}
	}
	reply, _ := m.Pack()
	return reply
}
