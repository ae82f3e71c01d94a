package scenario

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/rarcane-go/rarcane/arcane/arcanetest"
	"github.com/rarcane-go/rarcane/arcane/catalog"
	_ "github.com/rarcane-go/rarcane/cmd/internal/cli" // A change to the binary must void the test cache.
)

type scenario struct {
	name string
	run  func(*testing.T, *world)
}

// scenarios are in the order that a shared host needs: those that only read
// come first, and those that use up what was seeded last.
var scenarios = []scenario{
	{"bare", bareCalls},
	{"lists", listsAreShortAndWhole},
	{"diagnose", diagnoseNamesWhatIsBroken},
	{"logs", logsAreFoundAndPlain},
	{"secrets", noReadShowsASecret},
	{"scopes", stopNeedsScopeAndConfirmation},
	{"containers", containerLife},
	{"container-update", containerUpdate},
	{"projects", projectLife},
	{"project-failures", projectFailures},
	{"project-build", projectBuild},
	{"edits", editsKeepSecrets},
	{"host-access", hostAccessIsConfirmedOrDenied},
	{"images", imageLife},
	{"networks", networkLife},
	{"volumes", volumeLife},
	{"backups", backupAndRestore},
	{"environments", environmentLife},
	{"registries", registryLife},
	{"gitops", gitopsLife},
	{"jobs", jobOutlivesItsClient},
	{"apply", applyUndoesABadChange},
	{"apply-one-shot", applyAcceptsAOneShotJob},
	{"apply-pull", applyPulls},
	{"apply-killed", killedApplyIsReported},
	{"deny", denyFollowsEffects},
	{"examples", everyExampleWorks},
	{"protect", protectionHolds},
	{"prune", prunesTakeWhatTheyName},
}

// A world is an Arcane, and a view of its hosts that does not go through it.
type world struct {
	url, key   string
	dialect    arcanetest.Dialect
	local, nas arcanetest.Docker
	// fetch gets a page from a container. It is nil where none really listens.
	fetch func(t *testing.T, url string) string
	// worked has a key for each operation that has succeeded.
	worked *sync.Map
}

// wantEveryOperation fails unless each operation has worked, as more than a preview.
func wantEveryOperation(t *testing.T, worked *sync.Map) {
	t.Helper()
	missing := slices.DeleteFunc(catalog.All(), func(op *catalog.Operation) bool {
		_, ok := worked.Load(op.Name)
		return ok
	})
	for _, op := range missing {
		t.Errorf("no scenario ran %s", op.Name)
	}
}

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "rarcane-scenario-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "rarcane")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", binary, "../../rarcane").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("building rarcane: %v\n%s", err, out))
	}
	m.Run()
}
