package arcanetest

func pauseContainer(c *call) (any, error) { return c.actOnContainer("pause", "paused", c.host.Pause) }

func unpauseContainer(c *call) (any, error) {
	return c.actOnContainer("unpause", "unpaused", c.host.Unpause)
}
