package catalog

import (
	"strings"
	"testing"
)

// released are the names that programs rely on.
const released = `help
status
diagnose: (none), project, container
environment: list, get, test, create, update, delete*
project: list, get, compose, logs, create, update, up, restart*, down*, pull, destroy*, redeploy*, build, apply*, history, rollback*
container: list, get, start, stop*, restart*, create, update*, redeploy*, delete*, stats, logs
image: list, get, pull, delete*, prune*, scan
network: list, get, create, delete*, prune*
volume: list, get, create, delete*, prune*, browse, list-backups, create-backup, backup-files, restore*, restore-files*, delete-backup*
system: docker-info, ports, convert, prune*, start-all, stop-all*
image-update: summary, check, check-batch, check-all
vulnerability: summary, list, scanner-status, ignore, list-ignored, unignore
registry: list, create, get, test, update, delete*
gitops: list, create, get, status, browse, update, sync*, delete*
git-repository: list, create, get, test, update, delete*
event: list
job: list, wait`

func TestTheIndexHasEveryReleasedName(t *testing.T) {
	if got := strings.Join(Index(All()), "\n"); got != released {
		t.Errorf("the index is\n%s", got)
	}
}

func TestDeclarationsAreWhole(t *testing.T) {
	for _, op := range All() {
		for _, implied := range op.Implies {
			if Named(implied) == nil {
				t.Errorf("%s implies %s, which does not exist", op.Name, implied)
			}
		}
		for _, p := range op.Params {
			if p.Doc == "" {
				t.Errorf("%s does not say what params.%s is", op.Name, p.Name)
			}
		}
		if _, err := op.Parse(op.Example.ID, []byte(op.Example.Params)); err != nil {
			t.Errorf("the example of %s: %v", op.Name, err)
		}
	}
}
