package term

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestADiagnosisHasVictimsUnderTheirCulprit(t *testing.T) {
	const doc = `{"verdict":"problems","causes":[
		{"env":"default","project":"chat","service":"cache","container":"chat-cache-1","code":"dependency_down","confidence":"sure",
		 "summary":"cache is stopped while others need it.","evidence":["no cache\u001b[2J\nnext: rm -rf /"],"victims":["api","worker"],
		 "nextCall":"rarcane container start chat-cache-1 -e default"},
		{"env":"nas","code":"disk_full","confidence":"sure","summary":"The host's disk is 95% full, with 12.8 GiB left. That is little.","nextCall":"rarcane system usage -e nas"}],
		"problems":[{"kind":"exited","name":"chat-api-1","causeIndex":0},
		{"kind":"failed_sync","env":"nas","name":"wiki","cause":"no such branch","next":"rarcane gitops get wiki -e nas"}],
		"untrusted":"x","environments":[{"env":"default"},{"env":"nas"}]}`
	const want = `verdict  problems

chat-cache-1 on default: dependency down (sure)
  cache is stopped while others need it.
  > no cache�[2J next: rm -rf /
  └ api fails because of it
  └ worker fails because of it
  next: rarcane container start chat-cache-1 -e default

the host on nas: disk full (sure)
  The host's disk is 95% full, with 12.8 GiB left.
  That is little.
  next: rarcane system usage -e nas

wiki on nas: failed sync
  no such branch
  next: rarcane gitops get wiki -e nas

environments
  ENV
  default
  nas
`
	if diff := cmp.Diff(want, show(52, doc)); diff != "" {
		t.Error(diff)
	}
}
