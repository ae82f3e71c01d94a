package policytest_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/rarcane-go/rarcane/arcane/arcanetest"
	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/policy/policytest"
)

func TestARigInMemoryRunsOnAFakeClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rig := policytest.Start(t, policytest.Options{Sim: arcanetest.StartInMemory(t, arcanetest.V120)})
		writer, began := auth.Principal{Name: "token:ci", Scopes: auth.Read | auth.Write}, time.Now()
		rig.Do(writer, `project.apply shop {"edits":[{"old":"Berlin","new":"Rome"}],"settle":60,"confirm":true}`).Want(t, "done")
		if watched := time.Since(began); watched < time.Minute {
			t.Errorf("the apply took %s of the fake clock", watched)
		}
		rig.Do(writer, `container.logs chatty {"grep":"ERROR"}`).Want(t, "ok", "disk full")
	})
}
