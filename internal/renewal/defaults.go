package renewal

// LeafDefaults are those of every certificate but a CA's.
func LeafDefaults() Defaults { return Defaults{Life: Year, Share: 3} }

// CADefaults are a CA's.
func CADefaults() Defaults { return Defaults{Life: 10 * Year, Share: 10} }
