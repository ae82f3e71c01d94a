package deploy

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rarcane-go/rarcane/arcane/client"
	"github.com/rarcane-go/rarcane/arcane/compose"
	"github.com/rarcane-go/rarcane/arcane/inventory"
	"github.com/rarcane-go/rarcane/arcane/op"
	"github.com/rarcane-go/rarcane/arcane/project"
)

// Compose labels each container with a hash of its service's settings, and makes it anew when that
// differs. Arcane shows those settings as its own Compose encodes them, so the hash can be worked out.

// Undeployed names what a deploy of the project's files as they are would change, beside
// images: edits that were saved and never deployed. The containers are the project's own.
func Undeployed(ctx context.Context, st *project.Stack, containers []inventory.ContainerSummary) ([]string, error) {
	s := st.Session
	containers = op.Filter(containers, func(c inventory.ContainerSummary) bool {
		return st.Current.Deploys(c.Labels.Service) && !c.Labels.IsOneOff()
	})
	type resolved struct {
		Services []settings `json:"services"`
	}
	var files resolved
	var seen []inventory.Container
	var lastSeen LastSeen
	err := op.TryTogether(
		func() (err error) {
			files, err = client.Get[resolved](ctx, s.Arcane, op.ProjectFilesRoute.At(s.Env.ID, st.ID))
			return err
		},
		func() (err error) { seen, err = inventory.Inspect(ctx, s, containers); return err },
		func() (err error) { lastSeen, err = ReadLastSeen(s, st.ID); return err },
	)
	if err != nil {
		return nil, err
	}
	var differences []string
	stale := staleProcesses(s, st.ID)
	disk := newDiskEdits(st, func() compose.Inherited { return st.Inherited(ctx) })
	for _, c := range seen {
		name := c.Labels.Service
		deployedFrom, known := lastSeen.Settings[c.Labels.ConfigHash]
		at := slices.IndexFunc(files.Services, func(candidate settings) bool { return candidate.hash(containers, "") == c.Labels.ConfigHash })
		matches := at >= 0
		mayDiffer := !known || deployedFrom != settingsDigest(st.Current, name)
		var lacking []string
		if mayDiffer && matches {
			lacking = disk.lackedBy(c, files.Services[at])
		}
		switch {
		case lacking != nil:
			differences = append(differences, "service "+name+": "+strings.Join(lacking, ", "))
		case mayDiffer && !matches:
			service, _ := st.Current.Service(name)
			differences = append(differences, "service "+name+": "+strings.Join(nearestDifference(files.Services, service.Image, c, containers), ", "))
		case inventory.IsActive(c.State.Status) && stale[project.Process{ContainerID: c.ID, StartedAt: c.State.StartedAt}]:
			differences = append(differences, "service "+name+": a file that it mounts")
		}
	}
	for _, service := range st.Current.DeployedServices() {
		for _, c := range op.Filter(containers, func(c inventory.ContainerSummary) bool { return c.Labels.Service == service.Name }) {
			// A volume's own name is not among a service's settings.
			for _, name := range op.Filter(service.Volumes, func(name string) bool { return !slices.Contains(inventory.NamedMounts(c), name) }) {
				differences = append(differences, "service "+service.Name+": volume "+name)
			}
		}
	}
	return op.Distinct(differences), nil
}

// staleProcesses returns the processes that had read a file before a call saved it anew.
func staleProcesses(s *op.Session, projectID string) map[project.Process]bool {
	stale := map[project.Process]bool{}
	entries, _ := project.HistoryOf(s, projectID) // A deploy does not depend on the history.
	for _, entry := range op.Filter(entries, func(entry project.HistoryEntry) bool { return entry.Outcome != project.Undone }) {
		for _, process := range entry.Outdated {
			stale[process] = true
		}
	}
	return stale
}

// settings are one service's, in Compose's own order.
type settings []setting

type setting struct {
	key   string
	value jsontext.Value
}

func (all *settings) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	for dec.PeekKind() != '}' {
		var next setting
		if err := json.UnmarshalDecode(dec, &next.key); err != nil {
			return err
		}
		if err := json.UnmarshalDecode(dec, &next.value); err != nil {
			return err
		}
		*all = append(*all, next)
	}
	_, err := dec.ReadToken()
	return err
}

// valueOf returns one setting, or the zero value if there is none of that type.
func valueOf[T any](all settings, key string) (value T) {
	if i := slices.IndexFunc(all, func(s setting) bool { return s.key == key }); i >= 0 {
		_ = json.Unmarshal(all[i].value, &value)
	}
	return value
}

// unhashed are the settings for which Compose makes no container anew.
var unhashed = []string{"build", "pull_policy", "scale", "depends_on", "profiles"}

// hash returns Compose's hash of the settings, as if they lacked the one named without.
func (all settings) hash(containers []inventory.ContainerSummary, without string) string {
	text := jsontext.Value(all.encode(func(s setting) jsontext.Value {
		switch {
		case s.key == without || slices.Contains(unhashed, s.key):
			return nil
		case s.key == "deploy":
			return valueOf[settings](all, s.key).encode(func(inner setting) jsontext.Value {
				if inner.key == "replicas" {
					return nil
				}
				return inner.value
			})
		case s.key == "network_mode" || s.key == "ipc" || s.key == "pid":
			// Compose first puts a container in place of a service.
			name, shares := strings.CutPrefix(valueOf[string](all, s.key), "service:")
			if i := slices.IndexFunc(containers, func(c inventory.ContainerSummary) bool { return c.Labels.Service == name }); shares && i >= 0 {
				return client.Encode("container:" + containers[i].ID)
			}
		}
		return s.value
	}))
	_ = text.Compact(jsontext.EscapeForHTML(true), jsontext.EscapeForJS(true)) // What cannot be read matches no hash.
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// encode writes the settings with the values that rewrite gives them, and leaves out those that get none.
func (all settings) encode(rewrite func(setting) jsontext.Value) []byte {
	var members []string
	for _, s := range all {
		if value := rewrite(s); value != nil {
			members = append(members, string(client.Encode(s.key))+":"+string(value))
		}
	}
	return []byte("{" + strings.Join(members, ",") + "}")
}

// nearestDifference names what a container lacks of its service's settings. Arcane gives
// those without their names, so they are taken to be the nearest with the service's image.
func nearestDifference(services []settings, image string, c inventory.Container, containers []inventory.ContainerSummary) []string {
	var nearest []string
	for _, candidate := range services {
		isAnothers := slices.ContainsFunc(containers, func(other inventory.ContainerSummary) bool {
			return candidate.hash(containers, "") == other.Labels.ConfigHash
		})
		if valueOf[string](candidate, "image") != image || isAnothers {
			continue
		}
		if found := candidate.differences(c, containers); len(found) > 0 && (nearest == nil || len(found) < len(nearest)) {
			nearest = found
		}
	}
	if nearest == nil {
		return []string{"its settings"}
	}
	return nearest
}

// differences names the settings that the container is seen not to have. It shows no value but a path.
func (all settings) differences(c inventory.Container, containers []inventory.ContainerSummary) (names []string) {
	for _, s := range all {
		if all.hash(containers, s.key) == c.Labels.ConfigHash {
			return []string{s.key}
		}
	}
	note := func(differs bool, name string) {
		if differs {
			names = append(names, name)
		}
	}
	command := valueOf[[]string](all, "command")
	note(valueOf[bool](all, "privileged") != c.HostConfig.Privileged, "privileged")
	note(command != nil && !slices.Equal(command, c.Config.Cmd), "command")
	image := valueOf[string](all, "image")
	note(image != "" && inventory.FamiliarRef(image) != inventory.FamiliarRef(c.Image), "image")
	environment := valueOf[map[string]*string](all, "environment")
	for _, key := range slices.Sorted(maps.Keys(environment)) {
		note(environment[key] != nil && !slices.Contains(c.Config.Env, key+"="+*environment[key]), "variable "+key)
	}
	for _, wanted := range valueOf[[]struct {
		Type   string `json:"type"`
		Source string `json:"source"`
		Target string `json:"target"`
	}](all, "volumes") {
		has := wanted.Type == "tmpfs"
		for _, m := range c.Mounts {
			has = has || m.Destination == wanted.Target && m.Type == wanted.Type && (m.Type != "bind" || m.Source == wanted.Source)
		}
		note(!has, "the mount "+wanted.Source+":"+wanted.Target)
	}
	return names
}

// CheckDeployed refuses an update that would also deploy edits which were only saved.
func CheckDeployed(ctx context.Context, st *project.Stack, containers []inventory.ContainerSummary) error {
	differences, err := Undeployed(ctx, st, containers)
	if err != nil || len(differences) == 0 {
		return err
	}
	return client.Errorf(client.Conflict, "an update would also deploy edits that were only saved (%s); deploy or undo them first", strings.Join(firstFew(differences), "; ")).
		Suggest("Nothing was changed.", st.NextCall("project.apply").With(map[string]bool{"dryRun": true}))
}
