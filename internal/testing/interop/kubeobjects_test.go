//go:build interop

package interop

import (
	"errors"
	"slices"
)

// These are the parts of Kubernetes's objects that the tests read. Its own types would take
// longer to compile than the tests take to run.

type objectMeta struct {
	Name, UID, DeletionTimestamp string
	Labels                       map[string]string
}

type podObject struct {
	Metadata objectMeta
	Status   struct{ PodIP string }
	Spec     struct {
		NodeName, RestartPolicy       string
		ServiceAccountName            string
		AutomountServiceAccountToken  bool
		TerminationGracePeriodSeconds int
		SecurityContext               struct{ RunAsUser, RunAsGroup, FSGroup int }
		Containers                    []containerSpec
		Volumes                       []volumeSpec
	}
}

type containerSpec struct {
	Image     string
	Resources struct{ Requests map[string]string }
	Args      []string
	Env       []struct {
		Name, Value string
		ValueFrom   struct{ FieldRef struct{ FieldPath string } }
	}
	Ports []struct {
		Name          string
		ContainerPort int
	}
	VolumeMounts                                []struct{ Name, MountPath string }
	StartupProbe, ReadinessProbe, LivenessProbe *probeSpec
	Lifecycle                                   struct {
		PreStop struct{ Sleep struct{ Seconds int } }
	}
}

type probeSpec struct {
	HTTPGet                         struct{ Path, Port string }
	PeriodSeconds, FailureThreshold int
}

type volumeSpec struct {
	Name                  string
	Secret                struct{ SecretName string }
	ConfigMap             struct{ Name string }
	PersistentVolumeClaim struct{ ClaimName string }
}

type endpointSlice struct {
	Metadata  objectMeta
	Ports     []servicePort
	Endpoints []endpoint
}

type servicePort struct {
	Name string
	Port int
}

type endpoint struct {
	Addresses  []string
	Hostname   string
	Conditions struct{ Ready bool }
}

// filesObject is a ConfigMap with strings, or a Secret with bytes.
type filesObject[Contents string | []byte] struct {
	Metadata objectMeta
	Data     map[string]Contents
}

func filesOf[Contents string | []byte](objects []filesObject[Contents], name string) map[string]string {
	files := map[string]string{}
	if i := slices.IndexFunc(objects, func(o filesObject[Contents]) bool { return o.Metadata.Name == name }); i >= 0 {
		for key, contents := range objects[i].Data {
			files[key] = string(contents)
		}
	}
	return files
}

// kubeState is what the namespace holds at one moment.
type kubeState struct {
	pods       []podObject
	slices     []endpointSlice
	secrets    []filesObject[[]byte]
	configMaps []filesObject[string]
}

func (p *controlPlane) readState() (*kubeState, error) {
	var s kubeState
	var errs [4]error
	s.pods, errs[0] = listObjects[podObject](p, inNamespace("pods?resourceVersion=0"))
	s.slices, errs[1] = listObjects[endpointSlice](p, "/apis/discovery.k8s.io/v1/namespaces/"+namespace+"/endpointslices?resourceVersion=0")
	s.secrets, errs[2] = listObjects[filesObject[[]byte]](p, inNamespace("secrets?resourceVersion=0&labelSelector=owner!%3Dhelm"))
	s.configMaps, errs[3] = listObjects[filesObject[string]](p, inNamespace("configmaps?resourceVersion=0"))
	return &s, errors.Join(errs[:]...)
}

// readyEndpoints returns where a Service sends its clients, and the ports there.
func (s *kubeState) readyEndpoints(service string) (ready []endpoint, ports []servicePort) {
	for _, slice := range s.slices {
		for _, e := range slice.Endpoints {
			if slice.Metadata.Labels["kubernetes.io/service-name"] == service && e.Conditions.Ready {
				ready, ports = append(ready, e), slice.Ports
			}
		}
	}
	return ready, ports
}

// servingEndpoints leaves out those whose pods are going or gone, which a busy controller may be slow to do.
func (s *kubeState) servingEndpoints(service string) ([]endpoint, []servicePort) {
	ready, ports := s.readyEndpoints(service)
	return slices.DeleteFunc(ready, func(e endpoint) bool {
		return !slices.ContainsFunc(s.pods, func(p podObject) bool { return p.Status.PodIP == e.Addresses[0] && p.Metadata.DeletionTimestamp == "" })
	}), ports
}
