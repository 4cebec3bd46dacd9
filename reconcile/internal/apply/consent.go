package apply

import "fleetdeck/reconcile/internal/object"

// consentOf returns all the consent that some tasks have needed, and that the operator has given for them.
func consentOf(tasks []*Task) object.Consent {
	var consent object.Consent
	for _, task := range tasks {
		if !task.Refused {
			consent |= task.Needs
		}
	}
	return consent
}
