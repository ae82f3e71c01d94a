// Package docs holds the one page of the manual that is built into the program.
package docs

import _ "embed"

//go:embed SKILL.md
var skill string

// Skill returns the guide for models.
func Skill() string { return skill }
