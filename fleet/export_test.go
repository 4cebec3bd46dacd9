package fleet

// ServiceAccount lets a test stand in for a pod's mounted folder.
var ServiceAccount = &serviceAccount
