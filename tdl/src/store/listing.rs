//! A def as text, in the notation of llvm-tblgen's listings.

use std::fmt::{self, Write};

use super::{ClassId, FieldInfo, LineageId, Store, Tag, Ty, Val};

impl Store {
    /// Writes a def's name, ancestors and fields.
    pub fn write_def(&self, out: &mut impl Write, def: u32) -> fmt::Result {
        let data = &self.defs[def as usize];
        out.write_str(self.def_name(def))?;
        out.write_str(if self.lineage(data.lineage).parents.is_empty() { " {" } else { " {\t//" })?;
        self.each_ancestor(data.lineage, &mut |class| {
            out.write_str(" ")?;
            out.write_str(self.class_name(class))
        })?;
        out.write_str("\n")?;
        for marked in [true, false] {
            for (field, &value) in self.layout(data.layout).fields.iter().zip(&self.rows[data.row as usize..]) {
                if field.may_stay_open == marked {
                    self.write_field(out, field, value)?;
                }
            }
        }
        out.write_str("}\n")
    }

    /// Visits each ancestor after its own, once for every way in which it is reached.
    pub fn each_ancestor(&self, lineage: LineageId, visit: &mut dyn FnMut(ClassId) -> fmt::Result) -> fmt::Result {
        let lineage = self.lineage(lineage);
        if lineage.paths == lineage.ancestors.len() {
            return lineage.ancestors.iter().try_for_each(|&class| visit(class));
        }
        lineage.parents.iter().zip(&lineage.inherited).try_for_each(|(&parent, &above)| {
            self.each_ancestor(above, visit)?;
            visit(parent)
        })
    }

    fn write_field(&self, out: &mut impl Write, field: &FieldInfo, value: Val) -> fmt::Result {
        out.write_str(if field.may_stay_open { "  field " } else { "  " })?;
        if field.ty == Ty::STRING && value.is(Tag::Code) {
            out.write_str("code")?;
        } else {
            self.write_type(out, field.ty)?;
        }
        out.write_str(" ")?;
        out.write_str(self.strings.text(field.name))?;
        out.write_str(" = ")?;
        self.write_value(out, value)?;
        out.write_str(";\n")
    }
}
