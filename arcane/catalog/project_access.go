package catalog

import (
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane/compose"
)

// findings returns b's host-level settings. A volume that exists already may
// itself be a bind of the host, which no file shows.
func (st *stack) findings(b blueprint) []compose.Finding {
	if b.Compose == "" {
		return nil
	}
	all := compose.Judge(b.source)
	for _, service := range b.model.Services {
		for _, name := range service.Volumes {
			for _, finding := range compose.JudgeDriverOptions(volumeCalled(st.host.volumes, name).Options) {
				finding.Service, finding.Setting = service.Name, "volume "+name
				all = append(all, finding)
			}
		}
	}
	return all
}

// judgeAccess records on a change what after reaches and before does not. What
// cannot be read is confirmed once, and unjudged every time.
func (st *stack) judgeAccess(change *Change, before, after blueprint) {
	had, has := st.findings(before), st.findings(after)
	var unjudged []string
	for _, finding := range compose.Added(had, has) {
		if finding.Unjudged {
			unjudged = append(unjudged, finding.String())
			if slices.ContainsFunc(had, func(old compose.Finding) bool { return old.String() == finding.String() }) {
				continue
			}
		}
		change.HostAccess = append(change.HostAccess, finding.String())
	}
	// Whoever decides what such a service runs has its access.
	for _, finding := range has {
		was, existed := before.service(finding.Service)
		if is, _ := after.service(finding.Service); existed && was.Digest != is.Digest {
			unjudged = append(unjudged, "it changes "+finding.Service+", which has host-level access")
		}
	}
	change.Unjudged = strings.Join(distinct(unjudged), "; ")

	for _, declared := range after.model.Volumes {
		if !slices.ContainsFunc(before.model.Volumes, func(old compose.Resource) bool { return old.Name == declared.Name }) {
			change.Targets = append(change.Targets, sharers(st.session, st.host.containers, declared.Name)...)
		}
	}
}

// sharers returns the containers whose data is reached by mounting a volume.
func sharers(s *Session, containers []containerSummary, volume string) (targets []Target) {
	for _, c := range mounting(containers, volume) {
		targets = append(targets, c.target(s))
	}
	return targets
}

// judgeFirstDeploy covers files that came from Git, which no write has been
// judged on: starting them is what adds their host-level settings.
func (st *stack) judgeFirstDeploy(change *Change) {
	if st.SyncID != "" && !st.isActive() {
		st.judgeAccess(change, blueprint{}, st.now)
	}
}
