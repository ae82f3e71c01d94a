package compose

import "testing"

func TestRemountChangesOneMount(t *testing.T) {
	const head = "services:\n  db:\n    image: postgres:15 # née\n"
	volume, folder := Storage{"data", "/old", false, false}, Storage{"pg", "/old", true, false}
	newVolume, newFolder := Storage{"data-18", "/new", false, false}, Storage{"pg-18", "/new", true, false}
	for _, each := range []struct {
		before, env string
		from, to    Storage
		after       string
	}{
		{head + "    volumes:\n      - data:/old/:z # kept\nvolumes:\n  data:\n", "", volume, newVolume, head + "    volumes:\n      - data-18:/new:z # kept\nvolumes:\n  data-18:\n  data:\n"},
		{head + "    volumes: ['data:/old']\nvolumes: {data: {}}\n", "", volume, newVolume, head + "    volumes: ['data-18:/new']\nvolumes: {data-18: {}, data: {}}\n"},
		{head + "    volumes:\n      - ${AT}:/old\n", "AT=./pg", folder, newFolder, head + "    volumes:\n      - ${AT}-18:/new\n"},
		{head + "    volumes:\n      - ${AT:-./x}:/old\n", "AT=./pg/", folder, newFolder, head + "    volumes:\n      - ./pg-18:/new\n"},
		{head + "    volumes:\n      - {type: bind, target: /old, source: ./pg}\n", "", folder, newFolder, head + "    volumes:\n      - {type: bind, target: /new, source: ./pg-18}\n"},
		{head + "    volumes:\n      - /old\n", "", Storage{Target: "/old"}, newVolume, head + "    volumes:\n      - data-18:/new\nvolumes:\n  data-18:\n"},
		{head + "    volumes:\n      - ./a:/a\n", "", Storage{}, newVolume, head + "    volumes:\n      - \"data-18:/new\"\n      - ./a:/a\nvolumes:\n  data-18:\n"},
		{"services:\r\n  db:\r\n    image: a\r\n", "", Storage{}, newVolume, "services:\r\n  db:\r\n    volumes: [\"data-18:/new\"]\r\n    image: a\r\nvolumes:\r\n  data-18:\r\n"},
		{head + "    volumes: &shared [./pg:/old]\n  other: {image: a, volumes: *shared}\n", "", folder, newFolder, ""},
	} {
		got, err := Remount(Files{Name: "shop", Compose: each.before, Env: each.env}, "db", each.from, each.to)
		if (err != nil) != (each.after == "") || err == nil && got.Compose != each.after {
			t.Errorf("%s\nbecame\n%s\n%v", each.before, got.Compose, err)
		}
	}
}
