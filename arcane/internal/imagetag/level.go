package imagetag

import "slices"

// A Level says how far an update moves.
type Level uint8

// The levels, smallest first. Digest is a new image under the same tag.
const (
	Digest Level = iota
	Patch
	Minor
	Major
)

var levelNames = []string{Digest: "digest", Patch: "patch", Minor: "minor", Major: "major"}

func (l Level) String() string { return levelNames[l] }

// LevelNamed returns the level that String spells so. An unknown name is Digest, the smallest.
func LevelNamed(name string) Level { return Level(max(slices.Index(levelNames, name), 0)) }

// LevelTo returns how far it is from t to a newer tag of its shape. Below 1.0 a
// new minor version counts as major, since such programs promise nothing.
func (t Tag) LevelTo(newer Tag) Level {
	switch {
	case t.version[0] != newer.version[0]:
		return Major
	case len(t.version) == 1 || t.version[1] == newer.version[1]:
		return Patch
	case t.version[0] == "":
		return Major
	}
	return Minor
}

// Major returns the first number of the version, in decimal.
func (t Tag) Major() string {
	if t.version[0] == "" {
		return "0"
	}
	return string(t.version[0])
}
