role: Head baker
reports_to: ceo
documents: letters
