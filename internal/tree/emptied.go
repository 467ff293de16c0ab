package tree

// How many files a folder must have lost to count as emptied. A command may delete the only one.
const (
	anyFile      = 1
	severalFiles = 2
)

// emptied returns the folders in which every file that the host knows of has been deleted, and not
// just moved. With fewer than least of them, that is an ordinary deletion.
func (c *Copy) emptied(least int) (names []string) {
	deleted := map[*folder]int{}
	for path, now := range c.differing {
		if !now.holdsContent() && c.known.get(path).holdsContent() {
			deleted[c.folderOf(path)]++
		}
	}
	for f, count := range deleted {
		if !f.OneWay && count >= least && !c.known.anyBeneath(f.Name, c.survives) && !c.anyMoved(f) {
			names = append(names, f.Name)
		}
	}
	return names
}

// survives is false of a file that no longer crosses, as nothing says whether that is still there.
func (c *Copy) survives(path string, r record) bool {
	now, differs := c.differing[path]
	return r.holdsContent() && (!differs || now.holdsContent()) && !c.judge(path, false).stays() && !c.isInReplaced(path)
}

func (c *Copy) anyMoved(f *folder) bool {
	gone := map[digest]bool{}
	for path := range c.differing {
		if known := c.known.get(path); c.folderOf(path) == f && known.holdsContent() && classify(path).role == roleWork {
			gone[known.hash] = true
		}
	}
	for path, now := range c.differing {
		if c.folderOf(path) == f && now.holdsContent() && now.seen.size > 0 {
			if now, _ := c.look(path); gone[now.hash] { // one that cannot be read has not been seen to move
				return true
			}
		}
	}
	return false
}

// reportIfEmptied is for when no call has done it, so that even one file counts.
func (c *Copy) reportIfEmptied() error {
	if err := c.requireFolders(ErrVanished); err != nil {
		return err
	}
	if c.gather(); len(c.emptied(anyFile)) == 0 {
		return nil
	}
	c.write(anyFile, nil)
	return c.finishBatch()
}
