package catalog

import (
	"github.com/rarcane-go/rarcane/arcane/internal/helper"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
)

// NeedsRecovery returns the envId of each environment in which a process that has
// ended left something for system.recover. It reads only the state folder.
func NeedsRecovery(stateDir string) ([]string, error) {
	records, err := helper.Abandoned(stateDir)
	var envs []string
	for _, r := range op.Filter(records, helper.Record.NeedsTidying) {
		envs = append(envs, r.Env)
	}
	return op.Distinct(envs), err
}
