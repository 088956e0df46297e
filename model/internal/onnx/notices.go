package onnx

import (
	"fmt"
	"slices"
)

// newestOpset is the last version of the standard operators that the translators were written against.
const newestOpset = 27

// noticeUnknowns tells of what the file asks for that no translator knows of.
func (b *builder) noticeUnknowns(nodes []*node) {
	if b.model.opset > newestOpset {
		b.notice(fmt.Sprintf("opset %d is newer than %d, the last that is known: an operator whose meaning has changed since may give wrong results", b.model.opset, newestOpset), nil)
	}
	walk(nodes, func(n *node) {
		for _, a := range n.attributes {
			if isTranslated(n.op) && n.op != "Constant" && !slices.Contains(knownAttributes[n.opType], a.name) {
				b.notice(fmt.Sprintf("attribute %q of %s is not known, and is ignored", a.name, n.op), n)
			}
		}
	})
}

// notice passes a text on, with the first node that it is about.
func (b *builder) notice(text string, n *node) {
	if b.log == nil || b.noticed[text] {
		return
	}
	b.noticed[text] = true
	if n != nil {
		text = fmt.Sprintf("%s (first in node %q)", text, n.label())
	}
	b.log.Warn(text)
}
