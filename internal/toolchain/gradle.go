package toolchain

import (
	"cmp"
	"path/filepath"
)

// addGradle shows Gradle's downloads in the private home, wherever the host
// keeps them, because Gradle cannot start without writing to its folder.
func (d *discovery) addGradle() {
	root := filepath.Clean(cmp.Or(d.Env["GRADLE_USER_HOME"], d.expand("~/.gradle")))
	if d.home == "" || !d.resolve(root).exists || !d.canRun("gradle", "java") {
		return
	}
	private := child(d.home, ".gradle")
	d.set.Env["GRADLE_USER_HOME"] = private

	// Gradle takes locks in its own cache, but also reads from a second one.
	readOnly := child(private, "host-cache")
	if d.exposeAt(child(root, "caches/modules-2"), child(readOnly, "modules-2"), "Gradle's dependency cache") {
		d.set.Env["GRADLE_RO_DEP_CACHE"] = readOnly
	}
	// The wrapper locks a file beside each distribution, so their folder stays writable.
	for _, pattern := range []string{"wrapper/dists/*/*/gradle-*[0-9]", "wrapper/dists/*/*/*.ok", "jdks/*[0-9]"} {
		for _, path := range d.glob(root, pattern) {
			d.exposeAt(path, private+path[len(root):], "Gradle's downloads")
		}
	}
}
