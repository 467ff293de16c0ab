package native

import (
	"os"

	"github.com/creel/creel/internal/confine"
	"github.com/creel/creel/internal/guest"
)

// A sandbox is made by starting this program again. Taking over here lets any
// program that imports Creel do that, with nothing to call from its main.
func init() {
	if len(os.Args) > 0 {
		confine.Setup()
		guest.TakeOver()
	}
}
