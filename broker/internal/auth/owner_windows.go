package auth

import "os"

const noFollow = 0

// giveToFolderOwner has nothing to do: files inherit the folder's access list.
func giveToFolderOwner(*os.File) error { return nil }
