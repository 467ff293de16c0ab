package toolchain

import "cmp"

// addGradle shows Gradle's downloads as its shared read-only cache. That must
// lie apart from Gradle's own cache, in which it takes locks.
func (d *discovery) addGradle() {
	root := cmp.Or(d.Env["GRADLE_USER_HOME"], d.expand("~/.gradle"))
	r := d.resolve(child(root, "caches/modules-2"))
	if d.home == "" || !d.usable(r) || within(r.real, d.workspace) || !d.onPath("gradle", "java") {
		return
	}
	first := len(d.set.Mounts)
	d.mount(r.real, "Gradle's dependency cache")
	shared := child(d.home, ".gradle/host-cache")
	for i := first; i < len(d.set.Mounts); i++ {
		m := &d.set.Mounts[i]
		m.Target = child(shared, "modules-2") + m.Source[len(r.real):]
		d.set.Env["GRADLE_RO_DEP_CACHE"] = shared
	}
}
