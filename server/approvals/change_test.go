package approvals

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/rarcane-go/rarcane/policy"
)

const planPreview = `{"operation":"plan.run","title":"Move the shop","steps":[
	{"step":1,"operation":"project.apply","envId":"nas","name":"shop","recreates":["shop-web-1"],"keepsVolumes":["shop_data"],
		"diff":"--- a/compose.yaml\n+++ b/compose.yaml\n@@ -1,2 +1,2 @@\n a\n--- SECRET-looking\n+++ like a header\n"},
	{"step":2,"operation":"project.destroy","envId":"nas","deletesVolumes":[{"name":"old_data","size":"2GB"}],"deletesFolder":false,
		"hostAccess":["privileged"],"somethingNew":{"ports":[80,443]},"name":"old\u202egnp.exe"}]}`

func TestNoPartOfAPreviewIsLeftOut(t *testing.T) {
	got := fmt.Sprint(changeOf(gjson.Parse(planPreview)))
	want := `{ [] [{Title [Move the shop]}] [] [] [` +
		`{1. project.apply shop on nas [{Recreates [shop-web-1]}] [{Name [shop]} {Keeps volumes [shop_data]}] ` +
		`[{file compose.yaml} {hunk @@ -1,2 +1,2 @@} {same  a} {removed --- SECRET-looking} {added +++ like a header}] [] []} ` +
		`{2. project.destroy old[U+202E]gnp.exe on nas [{Deletes volumes [old_data (size: 2GB)]} {Host access [privileged]}] ` +
		`[{Deletes folder [no]} {Something new [ports: 80, 443]} {Name [old[U+202E]gnp.exe]}] [] [] []}]}`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestTheMessageNamesWhatGoesButQuotesNoFile(t *testing.T) {
	m := messageFor(policy.Approval{ID: "ap-1", Caller: "token:agent", Operation: "plan.run", Env: "nas", Preview: []byte(planPreview), URL: "https://x/approve/ap-1"})
	want := strings.Join([]string{
		"token:agent asks for plan.run Move the shop on nas.",
		"1. project.apply shop on nas", "Recreates: shop-web-1", "Edits compose.yaml (+1, -1)",
		"2. project.destroy old[U+202E]gnp.exe on nas", "Deletes volumes: old_data (size: 2GB)", "Host access: privileged",
	}, "\n")
	if m.Text != want || m.Title != "Approve plan.run Move the shop on nas?" || m.Link != "https://x/approve/ap-1" || m.ID != "ap-1" {
		t.Errorf("got %+v", m)
	}
}

func TestTheMessageSaysWhatASweepTakes(t *testing.T) {
	for preview, want := range map[string]string{
		`{"operation":"system.prune","volumes":["a","b"],"buildCache":true,"count":2}`: "Deletes volumes: a, b\nDeletes build cache: yes",
		`{"operation":"system.stop-all","containers":["a"],"count":1}`:                 "Stops: a",
		`{"operation":"system.start-all","containers":["a"],"count":1}`:                "",
	} {
		if _, got, _ := strings.Cut(messageFor(policy.Approval{Preview: []byte(preview)}).Text, "\n"); got != want {
			t.Errorf("%s gives %q, want %q", preview, got, want)
		}
	}
}
