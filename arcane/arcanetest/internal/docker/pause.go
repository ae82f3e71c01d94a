package docker

// Paused is the state of a container whose processes are frozen.
const Paused = "paused"

// Pause freezes a running container.
func (e *Engine) Pause(c *Container) error {
	if c.State != Running {
		return refusal("Container %s is not running", c.ID)
	}
	c.State = Paused
	return nil
}

// Unpause lets a paused container go on.
func (e *Engine) Unpause(c *Container) error {
	if c.State != Paused {
		return refusal("Container %s is not paused", c.ID)
	}
	c.State = Running
	return nil
}
