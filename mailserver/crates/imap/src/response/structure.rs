//! ENVELOPE, BODY and BODYSTRUCTURE (RFC 3501 §7.4.2).

use message::{Address, AddressKind, Envelope, Parameter, Part};

use super::Output;

impl Output {
    pub fn envelope(&mut self, message: &Part) -> &mut Self {
        let empty = Envelope::default();
        let envelope = message.envelope.as_deref().unwrap_or(&empty);
        let [sender, reply_to] =
            [&envelope.sender, &envelope.reply_to].map(|list| if list.is_empty() { &envelope.from } else { list });
        self.put("(").nstring(envelope.date.as_ref()).put(" ").nstring(envelope.subject.as_ref());
        for addresses in [&envelope.from, sender, reply_to, &envelope.to, &envelope.cc, &envelope.bcc] {
            self.put(" ").addresses(addresses);
        }
        self.put(" ").nstring(envelope.in_reply_to.as_ref()).put(" ").nstring(envelope.message_id.as_ref()).put(")")
    }

    fn addresses(&mut self, addresses: &[Address]) -> &mut Self {
        if addresses.is_empty() {
            return self.put("NIL");
        }
        self.put("(");
        for address in addresses {
            // A host of NIL marks a group, so a missing domain is an empty string.
            let fields = match address.kind() {
                AddressKind::Mailbox => {
                    [address.name.as_ref(), address.route.as_ref(), Some(&address.local_part), Some(&address.domain)]
                }
                AddressKind::GroupStart => [None, None, address.name.as_ref(), None],
                AddressKind::GroupEnd => [None; 4],
            };
            self.list(fields, |out, field| _ = out.nstring(field));
        }
        self.put(")")
    }

    pub fn structure(&mut self, part: &Part, extended: bool) -> &mut Self {
        self.put("(");
        if part.is_multipart() {
            part.children.iter().for_each(|child| _ = self.structure(child, extended));
            self.put(" ").string(&part.subtype);
        } else {
            self.single_part(part, extended);
        }
        if extended {
            self.put(" ");
            if part.is_multipart() {
                self.parameters(&part.parameters)
            } else {
                self.nstring(part.md5.as_ref())
            };
            self.common_extensions(part);
        }
        self.put(")")
    }

    fn single_part(&mut self, part: &Part, extended: bool) {
        self.string(&part.media_type).put(" ").string(&part.subtype).put(" ");
        let is_text = part.media_type == "text";
        if is_text && part.parameter("charset").is_none() {
            // The default of RFC 2046 §4.1.2, which clients expect to see.
            let charset = Parameter { name: "charset".into(), value: "us-ascii".into() };
            self.parameters(&[&part.parameters[..], &[charset]].concat());
        } else {
            self.parameters(&part.parameters);
        }
        self.put(" ").nstring(part.content_id.as_ref()).put(" ").nstring(part.content_description.as_ref());
        self.put(" ").string(part.transfer_encoding.as_deref().unwrap_or("7bit")).put(" ").text(part.body_len);
        let message = part.attached_message().filter(|_| part.subtype == "rfc822" || self.dialect.rev2);
        if let Some(message) = message {
            self.put(" ").envelope(message).put(" ").structure(message, extended);
        }
        if is_text || message.is_some() {
            self.put(" ").text(part.body_lines);
        }
    }

    fn common_extensions(&mut self, part: &Part) {
        match &part.disposition {
            Some(kind) => self.put(" (").string(kind).put(" ").parameters(&part.disposition_parameters).put(") "),
            None => self.put(" NIL "),
        };
        if part.languages.is_empty() {
            self.put("NIL")
        } else {
            self.list(&part.languages, |out, tag| _ = out.string(tag))
        };
        self.put(" ").nstring(part.location.as_ref());
    }

    fn parameters(&mut self, parameters: &[Parameter]) -> &mut Self {
        if parameters.is_empty() {
            return self.put("NIL");
        }
        self.list(parameters, |out, parameter| _ = out.string(&parameter.name).put(" ").string(&parameter.value))
    }
}
