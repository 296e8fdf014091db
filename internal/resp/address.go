package resp

// Address writes a host and a port as an array of two bulk strings. It is most of what a monitor ever says.
func (w *Writer) Address(host string, port uint16) {
	buffer := appendNumber(append(w.buffer, "*2\r\n"...), '$', int64(len(host)))
	buffer = append(buffer, host...)
	digits := 1
	for rest := port; rest >= 10; rest /= 10 {
		digits++
	}
	buffer = append(buffer, "\r\n$0\r\n00000\r\n"...)
	buffer = buffer[:len(buffer)-5+digits]
	tail := buffer[len(buffer)-digits-5:]
	tail[0], tail[digits+3], tail[digits+4] = '0'+byte(digits), '\r', '\n'
	for i := digits + 2; i > 2; i, port = i-1, port/10 {
		tail[i] = '0' + byte(port%10)
	}
	w.buffer = buffer
}
