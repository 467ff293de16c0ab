package ssh

import "time"

// Hurry shortens every bound on time, for a test that waits one out.
func (l *Login) Hurry() { l.pace = 2 * time.Second }

var Destination = destination
