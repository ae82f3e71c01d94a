package inventory

import (
	"slices"
	"testing"
)

func TestAnImageWhoseTagHasMovedKeepsItsDigestOnTheContainerdStore(t *testing.T) {
	const old, current, listed = "sha256:01", "sha256:02", "sha256:03"
	containerd := []Image{{ID: old}, {ID: current, RepoDigests: []string{"app@" + current}}}
	if got := DigestOf(containerd, old, "app:latest"); got != "app@"+old {
		t.Errorf("its digest is %q", got)
	}
	if got := DigestsOf(containerd, old); !slices.Equal(got, []string{old}) {
		t.Errorf("its digests are %v", got)
	}
	containerd[0].RepoDigests = []string{"mirror/app@" + old}
	if got := DigestOf(containerd, old, "app:latest"); got != "app@"+old {
		t.Errorf("with a second name, its digest is %q", got)
	}
	classic := []Image{{ID: old}, {ID: current, RepoDigests: []string{"app@" + listed}}}
	if got := DigestOf(classic, old, "app:latest"); got != "" {
		t.Errorf("on the classic store, an id passes for the digest %q", got)
	}
}

func TestADigestIsANameButNoTag(t *testing.T) {
	both := Image{RepoTags: []string{"app:1", "app@sha256:01"}}
	if !slices.Equal(both.Tags(), []string{"app:1"}) || !both.HasSeveralNames() {
		t.Errorf("its tags are %v", both.Tags())
	}
	if (Image{RepoTags: []string{"app@sha256:01"}}).IsDangling() || !(Image{RepoTags: []string{"<none>:<none>"}}).IsDangling() {
		t.Error("only an image without any name dangles")
	}
}
