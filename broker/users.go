package broker

import "github.com/jpmq/jpmq/broker/internal/auth"

// Rights lists the names that a user may send to, receive from and define. In a
// pattern, * stands for any run of characters.
type Rights struct {
	Send    []string `json:"send,omitempty"`
	Receive []string `json:"receive,omitempty"`
	Define  []string `json:"define,omitempty"`
}

// A User is someone who may log in.
type User struct {
	Name        string `json:"name"`
	HasPassword bool   `json:"has_password"`
	Rights      Rights `json:"rights"`
}

// AddUser adds a user to a data folder. A broker that runs on it follows within a
// second. With an empty password the user can log in only by client certificate.
func AddUser(dataDir, name, password string, rights Rights) error {
	return auth.Add(dataDir, name, password, auth.Rights(rights))
}

// ReplaceUser is AddUser for a name that is taken.
func ReplaceUser(dataDir, name, password string, rights Rights) error {
	return auth.Replace(dataDir, name, password, auth.Rights(rights))
}

// RemoveUser removes a user, whose open connections are closed.
func RemoveUser(dataDir, name string) error {
	return auth.Remove(dataDir, name)
}

// Users lists the users of a data folder by name.
func Users(dataDir string) ([]User, error) {
	found, err := auth.List(dataDir)
	users := make([]User, len(found))
	for i, u := range found {
		users[i] = User{u.Name, u.HasPassword, Rights(u.Rights)}
	}
	return users, err
}
