package status

// InfoText is a node's reply to INFO. Its sections are not all read equally often.
type InfoText struct {
	// Latest has the sections that decisions rest on. Earlier has the others, which are up to 10 s older.
	Earlier, Latest string
}

// String joins them.
func (t InfoText) String() string { return t.Earlier + t.Latest }
