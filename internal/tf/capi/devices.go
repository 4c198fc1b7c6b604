package capi

// HasAccelerator reports whether the session has a device other than the CPU, such as a GPU.
func (session *Session) HasAccelerator() (found bool) {
	// A local session cannot fail to list its devices.
	_ = check(func(s cStatus) {
		devices := tf.SessionListDevices(session.session, s)
		defer tf.DeleteDeviceList(devices)
		for i := range tf.DeviceListCount(devices) {
			kind := tf.DeviceListType(devices, i, s)
			found = found || kind != "CPU" && kind != "XLA_CPU"
		}
	})
	return found
}
