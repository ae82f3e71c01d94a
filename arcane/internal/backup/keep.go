package backup

import "slices"

// Surplus returns the ids of the sets to delete so that keep remain, once a new
// one has been added. Safety sets and unusable ones do not count, and safety sets stay.
//
// Two more may stay beyond that number: the newest proven set, and the newest
// that has a part named in outgrown, which the new set leaves out for its size.
func (sh *Shelf) Surplus(keep int, outgrown []string) (ids []string) {
	if keep == 0 || sh.Incomplete {
		return nil
	}
	kept, hasProven, lacking := 1, false, slices.Clone(outgrown)
	for _, set := range slices.Backward(sh.Sets) {
		holds := func(name string) bool {
			return slices.ContainsFunc(set.Parts, func(p Part) bool { return p.Name == name })
		}
		usable, proven := set.Unusable == "", !set.Proven.IsZero()
		switch {
		case set.Safety, set.Version == 0: // The latter may be from a newer rarcane.
		case usable && (kept < keep || proven && !hasProven || slices.ContainsFunc(lacking, holds)):
			kept, hasProven, lacking = kept+1, hasProven || proven, slices.DeleteFunc(lacking, holds)
		case usable || kept >= keep:
			ids = append(ids, set.ID)
		}
	}
	slices.Reverse(ids)
	return ids
}
