// Package helmhook prepares for an upgrade of the Helm chart that Kubernetes would refuse, or never finish.
//
// It deletes the StatefulSet, which Helm then creates anew. No pod that is ready, and no volume, is deleted.
package helmhook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/rlserver/rlserver/internal/base/periodic"
)

const pollInterval = 200 * time.Millisecond

// Upgrade names the objects that are in an upgrade's way.
type Upgrade struct {
	Namespace, StatefulSet string
	// SmallClaims are to grow to Size.
	SmallClaims []string
	Size        string
	// UnboundClaims and StuckPods are to be deleted, unless they have come right since.
	UnboundClaims, StuckPods []string
}

// Prepare must run in a pod. It writes each change to out, and can be run again.
func (u Upgrade) Prepare(ctx context.Context, out io.Writer) error {
	api, err := newInClusterClient(out)
	if err != nil {
		return err
	}
	core := "/api/v1/namespaces/" + u.Namespace

	// A storage class may refuse, so this comes before anything is deleted.
	growth := fmt.Sprintf(`{"spec": {"resources": {"requests": {"storage": %q}}}}`, u.Size)
	for _, claim := range u.SmallClaims {
		if _, err := api.call(ctx, http.MethodPatch, core+"/persistentvolumeclaims/"+claim, growth); err != nil {
			return err
		}
	}
	// While it exists, its controller would bring back whatever is deleted, as it was.
	if err := api.orphan(ctx, "/apis/apps/v1/namespaces/"+u.Namespace+"/statefulsets/"+u.StatefulSet); err != nil {
		return err
	}
	for _, pod := range u.StuckPods {
		if err := api.deleteUnless(ctx, core+"/pods/"+pod, object.isReady); err != nil {
			return err
		}
	}
	for _, claim := range u.UnboundClaims {
		if err := api.deleteUnless(ctx, core+"/persistentvolumeclaims/"+claim, object.hasVolume); err != nil {
			return err
		}
	}
	return nil
}

// object has the fields of a pod or a claim that tell whether it is in use.
type object struct {
	Metadata struct{ ResourceVersion string }
	Spec     struct{ VolumeName string }
	Status   struct{ Conditions []condition }
}

type condition struct{ Type, Status string }

func (o object) isReady() bool {
	return slices.Contains(o.Status.Conditions, condition{"Ready", "True"})
}

func (o object) hasVolume() bool { return o.Spec.VolumeName != "" }

// orphan deletes an object but not its dependents, and returns when it has gone.
func (c *client) orphan(ctx context.Context, path string) error {
	_, err := c.call(ctx, http.MethodDelete, path, `{"propagationPolicy": "Orphan"}`)
	for err == nil {
		periodic.Sleep(ctx, pollInterval)
		_, err = c.call(ctx, http.MethodGet, path, "")
	}
	return ignoreNotFound(err)
}

// deleteUnless deletes only the version of an object that it has looked at.
func (c *client) deleteUnless(ctx context.Context, path string, isInUse func(object) bool) error {
	for {
		seen, err := c.call(ctx, http.MethodGet, path, "")
		if err != nil || isInUse(seen) {
			return ignoreNotFound(err)
		}
		options := fmt.Sprintf(`{"preconditions": {"resourceVersion": %q}}`, seen.Metadata.ResourceVersion)
		if _, err := c.call(ctx, http.MethodDelete, path, options); !errors.Is(err, errConflict) {
			return ignoreNotFound(err)
		}
	}
}

func ignoreNotFound(err error) error {
	if errors.Is(err, errNotFound) {
		return nil
	}
	return err
}
